# A cluster of three RabbitMQ brokers. The variable holds the address of the first, which leads the
# quorum queues that are declared through it.

source "$here/peers.d/rabbitmq.sh"
prefix=$cache/rabbitmq

start_peer() {
	local first name
	start_mapper
	start_node first
	first=$url
	for name in second third; do
		echo "[{rabbit, [{cluster_nodes, {['first@localhost', '$name@localhost'], disc}}]}]." >"$name.config"
		: >"$dir/log" # so that the wait is for this one's start
		start_node "$name"
	done
	ERL_AFLAGS='-kernel inet_dist_use_interface {127,0,0,1}' "$prefix/lib/rabbitmq/sbin/rabbitmqctl" --node first@localhost --timeout 60 await_online_nodes 3
	setting DXP_TEST_RABBITMQ_CLUSTER "$first" >env
}
