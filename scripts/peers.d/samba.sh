# A private Samba server that admits this user with one new password, and smbclient.
# DXP_TEST_SMB is the URL of a share, whose folder is DXP_TEST_SMB_DIR. Beside that is shares.conf,
# which the server includes.

install_peer() {
	if [[ ! -x /usr/sbin/smbd ]]; then
		# Masked units keep the package from opening the system's own server to the network.
		as_root mkdir -p /etc/systemd/system
		for unit in smbd nmbd samba-ad-dc; do as_root ln -sf /dev/null "/etc/systemd/system/$unit.service"; done
		apt_install samba
	fi
	command -v smbclient >/dev/null || apt_install smbclient
}

start_peer() {
	local port password user
	port=$(free_port) password=$(new_secret) user=$(id -un)
	mkdir files state
	touch shares.conf
	cat >smb.conf <<-END
		[global]
		server role = standalone server
		interfaces = 127.0.0.1
		bind interfaces only = yes
		smb ports = $port
		disable netbios = yes
		load printers = no
		disable spoolss = yes
		private dir = $dir/state
		lock directory = $dir/state
		state directory = $dir/state
		cache directory = $dir/state
		pid directory = $dir/state
		ncalrpc dir = $dir/state/rpc
		log file = $dir/log
		[files]
		path = $dir/files
		read only = no
		[sealed]
		path = $dir/files
		read only = no
		smb encrypt = required
		include = $dir/shares.conf
	END
	printf '%s\n' "$password" "$password" | pdbedit --configfile=smb.conf --create --password-from-stdin --user "$user" >log
	spawn /usr/sbin/smbd --foreground --no-process-group --debug-stdout --debuglevel=2 --configfile="$dir/smb.conf"
	await_log 'waiting for connections'
	{
		setting DXP_TEST_SMB "smb://$user:$password@127.0.0.1:$port/files"
		setting DXP_TEST_SMB_DIR "$dir/files"
	} >env
}
