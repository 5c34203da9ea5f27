package dxp.jms;

import jakarta.jms.*;
import java.net.URI;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.Test;

/** A failover URL that lists a cluster's members, across kill -9 of the active one. */
class ClusterTest extends JmsCase {
    @Test
    void aSenderAndAConsumerMoveOver() throws Exception {
        var url = "failover:(" + Hub.setting("CLUSTER_URLS") + ")?failover.maxReconnectDelay=100";
        var cluster = started(new JmsConnectionFactory("java", Hub.setting("CLUSTER_SECRET"), url).createConnection());
        var own = cluster.createSession();
        var sender = own.createProducer(queue);
        var consumer = cluster.createSession().createConsumer(queue);
        var sent = new Semaphore(0);
        var takeover = new FutureTask<Void>(() -> {
            sent.acquire(20);
            URI.create(Hub.setting("RESTART_URL") + "/cluster").toURL().openStream().close();
            sent.drainPermits();
            sent.acquire(20);
            return null;
        });
        new Thread(takeover).start();
        int count = 0;
        for (; !takeover.isDone(); count++) {
            sender.send(own.createTextMessage(String.valueOf(count)));
            sent.release();
        }
        takeover.get();
        assertGets(consumer, numbers(0, count));
    }
}
