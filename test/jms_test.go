//go:build peers

package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"dxp/bench/launch"
	"dxp/client"
)

// TestJMS runs the Java tests in jms/ with both lines of Qpid JMS. See scripts/peers install qpid-jms.
func TestJMS(t *testing.T) {
	t.Parallel()
	config, err := os.ReadFile("jms/dxp.yaml")
	must(t, err)
	for _, line := range []string{"jakarta", "javax"} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			h, secure := startAMQPHub(t, string(config)), startAMQPHub(t, string(config), "--tls")
			trustStore, keyStore := secure.javaStores("java")

			cluster := newTrio(newSite(t))
			var clusterURLs []string
			for _, m := range cluster.Members {
				address := launch.FreeAddress()
				m.Flags, clusterURLs = append(m.Flags, "--amqp", address), append(clusterURLs, "amqp://"+address)
			}
			clusterKey := decode[client.Profile](t, cluster.at(cluster.start(string(config))).dxp("key", "java").ok())

			restarts, restarted := make(chan string), make(chan struct{}, 1)
			ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
			control := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				select {
				case restarts <- r.URL.Path:
					<-restarted
				case <-ctx.Done():
				}
			}))
			defer control.Close()
			defer close(restarted)
			defer cancel()

			maven := exec.CommandContext(ctx, "mvn", "--batch-mode", "--no-transfer-progress", "--file", "jms", "-P"+line, "-Doutput="+t.TempDir(), "test")
			maven.WaitDelay = time.Second
			maven.Env = append(os.Environ(),
				"MAVEN_OPTS="+os.Getenv("MAVEN_OPTS")+" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC", // too short a run to repay more
				"JMS_PROGRAM="+program, "JMS_SITE="+h.Dir, "JMS_RESTART_URL="+control.URL,
				"JMS_ADDRESS="+h.amqp, "JMS_SECRET="+h.profile("java").Secret, "JMS_GUEST_SECRET="+h.profile("guest").Secret,
				"JMS_STOCK_SECRET="+h.profile("stock").Secret, "JMS_REST_URL="+h.Admin.URLs[0],
				"JMS_TLS_ADDRESS="+secure.amqp, "JMS_TLS_SECRET="+secure.profile("java").Secret,
				"JMS_CLUSTER_URLS="+strings.Join(clusterURLs, ","), "JMS_CLUSTER_SECRET="+clusterKey.Secret,
				"JMS_TRUST_STORE="+trustStore, "JMS_KEY_STORE="+keyStore)
			var report []byte
			ended := make(chan error, 1)
			go func() {
				var err error
				report, err = maven.CombinedOutput()
				ended <- err
			}()
			for {
				select {
				case path := <-restarts:
					if path == "/cluster" {
						cluster.loseActive()
					} else {
						h.restart()
					}
					restarted <- struct{}{}
				case err := <-ended:
					total := regexp.MustCompile(`(?m)Tests run: [1-9]\d*, Failures: 0, Errors: 0, Skipped: 0$`).Find(report)
					if err != nil || total == nil {
						t.Fatalf("Maven ended with %v:\n%s", err, report)
					}
					t.Logf("%s", total)
					return
				}
			}
		})
	}
}

// amqpHub is a hub that serves AMQP, at an address that it keeps across restarts.
type amqpHub struct {
	*hub
	amqp string
}

func startAMQPHub(t *testing.T, config string, flags ...string) amqpHub {
	t.Helper()
	var err error
	for range 100 {
		// The system lends no port this low to a connection, not even while the hub is down.
		address := fmt.Sprint("127.0.0.1:", 10000+rand.IntN(10000))
		var free net.Listener
		if free, err = net.Listen("tcp", address); err == nil {
			must(t, free.Close())
			return amqpHub{startHub(t, config, append(flags, "--amqp", address)...), address}
		}
	}
	t.Fatal(err)
	return amqpHub{}
}

func (h amqpHub) profile(app string) client.Profile {
	h.t.Helper()
	return decode[client.Profile](h.t, h.dxp("key", app).ok())
}

// javaStores makes a trust store and a key store with the commands that docs/jms.md gives.
func (h amqpHub) javaStores(app string) (trust, keys string) {
	h.t.Helper()
	h.write("ca.pem", h.profile(app).CA)
	h.dxp("key", app, "--cert", "--out", "app.pem").ok()
	for _, args := range [][]string{
		{"keytool", "-importcert", "-noprompt", "-file", "ca.pem", "-keystore", "trust.p12", "-storepass", "changeit"},
		{"openssl", "pkcs12", "-export", "-in", "app.pem", "-out", "app.p12", "-passout", "pass:changeit"},
	} {
		cmd := exec.CommandContext(h.context(), args[0], args[1:]...)
		cmd.Dir = h.Dir
		if output, err := cmd.CombinedOutput(); err != nil {
			h.t.Fatalf("%s: %v\n%s", args[0], err, output)
		}
	}
	return h.path("trust.p12"), h.path("app.p12")
}
