# MariaDB with the server's own default settings, durability included, and its client.

install_peer() {
	# The core packages hold the programs, and set up no service.
	[[ -x /usr/sbin/mariadbd ]] && command -v mariadb >/dev/null || apt_install mariadb-server-core mariadb-client-core
}

start_peer() {
	local port password options
	port=$(free_port) password=$(new_secret)
	options=(--no-defaults --datadir="$dir/data" --user="$(id -un)")
	mariadb-install-db "${options[@]}" --skip-test-db --skip-name-resolve >log 2>&1
	cat >accounts.sql <<-END
		CREATE DATABASE dxp;
		CREATE USER dxp@'127.0.0.1' IDENTIFIED BY '$password';
		GRANT ALL ON *.* TO dxp@'127.0.0.1' WITH GRANT OPTION;
	END
	spawn /usr/sbin/mariadbd "${options[@]}" --bind-address=127.0.0.1 --port="$port" --socket="$dir/socket" \
		--pid-file="$dir/pid" --skip-name-resolve --init-file="$dir/accounts.sql"
	await_log 'ready for connections'
	setting DXP_TEST_MARIADB "mysql://dxp:$password@127.0.0.1:$port/dxp" >env
}
