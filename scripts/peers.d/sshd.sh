# A private OpenSSH server that admits this user with one new key, and rsync.
# Connect with: ssh -F "$DXP_TEST_SSH_CONFIG" peer

install_peer() {
	if [[ ! -x /usr/sbin/sshd ]]; then
		# This file keeps the package from opening the system's own server to the network.
		as_root install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run
		apt_install openssh-server openssh-client
	fi
	command -v rsync >/dev/null || apt_install rsync
}

start_peer() {
	local port pam=no
	port=$(free_port)
	if ((EUID == 0)); then
		mkdir -p /run/sshd
		pam=yes # without it, an account that has no password counts as locked
	fi
	ssh-keygen -q -t ed25519 -N '' -f host_key
	ssh-keygen -q -t ed25519 -N '' -f user_key
	echo "[127.0.0.1]:$port $(<host_key.pub)" >known_hosts
	cat >sshd_config <<-END
		ListenAddress 127.0.0.1:$port
		HostKey "$dir/host_key"
		AuthorizedKeysFile "$dir/user_key.pub"
		AllowUsers $(id -un)
		AuthenticationMethods publickey
		DisableForwarding yes
		MaxSessions 2000
		MaxStartups 2000
		PidFile none
		StrictModes no
		UsePAM $pam
		Subsystem sftp internal-sftp
	END
	cat >ssh_config <<-END
		Host peer
		HostName 127.0.0.1
		Port $port
		IdentityFile "$dir/user_key"
		IdentitiesOnly yes
		UserKnownHostsFile "$dir/known_hosts"
		BatchMode yes
	END
	spawn /usr/sbin/sshd -D -e -f "$dir/sshd_config"
	await_log 'Server listening on'
	setting DXP_TEST_SSH_CONFIG "$dir/ssh_config" >env
}
