# A private OpenLDAP server for dc=example,dc=org, which keeps memberOf and demands TLS for a bind.
# DXP_TEST_LDAP (StartTLS) and DXP_TEST_LDAPS are its URLs, and DXP_TEST_LDAP_CA is its certificate.
# DXP_TEST_LDAP_PASSWORD is that of cn=admin,dc=example,dc=org. As Active Directory does, it takes a
# name with an empty password for an anonymous bind.

install_peer() {
	command -v openssl >/dev/null || apt_install openssl
	if [[ ! -x /usr/sbin/slapd ]]; then
		# A masked unit and no database keep the package from opening the system's own server to the network.
		as_root mkdir -p /etc/systemd/system
		as_root ln -sf /dev/null /etc/systemd/system/slapd.service
		echo 'slapd slapd/no_configuration boolean true' | as_root debconf-set-selections
		apt_install slapd
	fi
}

start_peer() {
	local port secure password
	port=$(free_port) password=$(new_secret)
	until secure=$(free_port) && ((secure != port)); do :; done
	mkdir data
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=127.0.0.1 \
		-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem 2>log
	cat >slapd.conf <<-END
		include /etc/ldap/schema/core.schema
		include /etc/ldap/schema/cosine.schema
		include /etc/ldap/schema/inetorgperson.schema
		modulepath /usr/lib/ldap
		moduleload back_mdb
		moduleload memberof
		allow bind_anon_dn
		security simple_bind=128
		TLSCertificateFile $dir/cert.pem
		TLSCertificateKeyFile $dir/key.pem
		database mdb
		suffix dc=example,dc=org
		rootdn cn=admin,dc=example,dc=org
		rootpw $password
		directory $dir/data
		overlay memberof
	END
	printf 'dn: dc=example,dc=org\nobjectClass: domain\ndc: example\n' | /usr/sbin/slapadd -f slapd.conf >>log
	spawn /usr/sbin/slapd -d none -f "$dir/slapd.conf" -h "ldap://127.0.0.1:$port ldaps://127.0.0.1:$secure"
	await_log 'slapd starting'
	{
		setting DXP_TEST_LDAP "ldap://127.0.0.1:$port"
		setting DXP_TEST_LDAPS "ldaps://127.0.0.1:$secure"
		setting DXP_TEST_LDAP_CA "$dir/cert.pem"
		setting DXP_TEST_LDAP_PASSWORD "$password"
	} >env
}
