# A private vsftpd with one new password, which serves FTP with or without explicit TLS.
# Its one variable is the URL of a folder to write in. Its certificate is cert.pem, beside that folder.

install_peer() {
	command -v openssl >/dev/null || apt_install openssl
	if [[ ! -x /usr/sbin/vsftpd ]]; then
		# A masked unit keeps the package from opening the system's own server to the network.
		as_root mkdir -p /etc/systemd/system
		as_root ln -sf /dev/null /etc/systemd/system/vsftpd.service
		apt_install vsftpd
	fi
}

start_peer() {
	local port password as_owner=() deadline=$((SECONDS + 30))
	port=$(free_port) password=$(new_secret)
	mkdir files
	echo "$password" >passwords
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=127.0.0.1 \
		-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem 2>log
	# Only the anonymous account works without a system user, so it gets the password.
	cat >vsftpd.conf <<-END
		listen=YES
		listen_address=127.0.0.1
		listen_port=$port
		run_as_launching_user=YES
		seccomp_sandbox=NO
		anonymous_enable=YES
		secure_email_list_enable=YES
		email_password_file=$dir/passwords
		anon_root=$dir/files
		anon_umask=022
		anon_world_readable_only=NO
		write_enable=YES
		anon_upload_enable=YES
		anon_mkdir_write_enable=YES
		anon_other_write_enable=YES
		ssl_enable=YES
		allow_anon_ssl=YES
		ssl_ciphers=HIGH
		require_ssl_reuse=NO
		max_per_ip=0
		rsa_cert_file=$dir/cert.pem
		rsa_private_key_file=$dir/key.pem
	END
	if ((EUID == 0)); then # it has no chroot this way
		chown -R nobody: .
		as_owner=(setpriv --reuid nobody --regid nogroup --clear-groups)
	fi
	spawn "${as_owner[@]}" /usr/sbin/vsftpd "$dir/vsftpd.conf"
	until grep -qs ":$(printf %04X "$port") 00000000:0000 0A" /proc/net/tcp; do # it logs no start
		running && ((SECONDS < deadline)) || die "$peer did not start: $(<log)"
		sleep 0.1
	done
	setting DXP_TEST_FTP "ftp://anonymous:$password@127.0.0.1:$port$dir/files" >env
}
