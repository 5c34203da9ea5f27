# RabbitMQ 4, with a port mapper of its own. AMQP, Erlang distribution and the mapper all stay on loopback.

install_peer() { conda_install 'rabbitmq-server=4'; }

start_peer() {
	start_mapper
	start_node dxp
	setting DXP_TEST_RABBITMQ "$url" >env
}

start_mapper() {
	export PATH=$prefix/bin:$PATH HOME=$dir ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT
	ERL_EPMD_PORT=$(free_port)
	spawn epmd
}

# start_node NAME [PLUGIN] starts a broker, with NAME.config as its advanced settings, and sets url.
start_node() {
	local port password
	port=$(free_port) password=$(new_secret)
	cat >"$1.conf" <<-END
		listeners.tcp.default = 127.0.0.1:$port
		distribution.listener.interface = 127.0.0.1
		default_user = dxp
		default_pass = $password
		log.console = true
		log.file = false
	END
	echo "[${2:-}]." >"$1.plugins"
	# RabbitMQ's runtime guide turns busy waiting off where the cores are shared with other programs.
	spawn env \
		ERL_AFLAGS='-kernel inet_dist_use_interface {127,0,0,1}' \
		RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+sbwt none +sbwtdcpu none +sbwtdio none' \
		RABBITMQ_NODENAME="$1@localhost" \
		RABBITMQ_DIST_PORT="$(free_port)" \
		RABBITMQ_CONF_ENV_FILE="$dir/none" \
		RABBITMQ_CONFIG_FILE="$dir/$1.conf" \
		RABBITMQ_ADVANCED_CONFIG_FILE="$dir/$1.config" \
		RABBITMQ_ENABLED_PLUGINS_FILE="$dir/$1.plugins" \
		RABBITMQ_MNESIA_BASE="$dir/data" \
		RABBITMQ_LOG_BASE="$dir" \
		"$prefix/lib/rabbitmq/sbin/rabbitmq-server"
	await_log "Server startup complete; $(($# - 1)) plugins"
	url=amqp://dxp:$password@127.0.0.1:$port/
}
