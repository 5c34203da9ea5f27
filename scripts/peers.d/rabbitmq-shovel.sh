# Two RabbitMQ brokers. A shovel on the first moves its quorum queue "work" to that of the second, and
# acknowledges each message once that has confirmed it. The variable holds both addresses.

source "$here/peers.d/rabbitmq.sh"
prefix=$cache/rabbitmq

start_peer() {
	local far declare='{declarations, [{'\''queue.declare'\'', [{queue, <<"work">>}, durable, {arguments, [{<<"x-queue-type">>, longstr, <<"quorum">>}]}]}]}'
	start_mapper
	start_node far
	far=$url
	cat >near.config <<-END
		[{rabbitmq_shovel, [{shovels, [{hop, [
		  {source, [{protocol, amqp091}, {uris, ["amqp://"]}, $declare, {queue, <<"work">>}, {prefetch_count, 1000}]},
		  {destination, [{protocol, amqp091}, {uris, ["${far%/}"]}, $declare, {publish_fields, [{exchange, <<>>}, {routing_key, <<"work">>}]}]},
		  {ack_mode, on_confirm}, {reconnect_delay, 1}
		]}]}]}].
	END
	start_node near rabbitmq_shovel
	setting DXP_TEST_RABBITMQ_SHOVEL "$url $far" >env
}
