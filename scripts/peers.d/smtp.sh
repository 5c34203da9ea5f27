# The mail server aiosmtpd, which demands TLS and a password: by STARTTLS at DXP_TEST_SMTP, and from
# the first byte, with LOGIN only, at DXP_TEST_SMTPS. DXP_TEST_SMTP_DIR holds cert.pem and the maildir, mail.

install_peer() {
	command -v openssl >/dev/null || apt_install openssl
	/usr/bin/python3 -c 'import aiosmtpd' 2>/dev/null || apt_install python3-aiosmtpd
}

start_peer() {
	local port implicit_port password
	port=$(free_port) password=$(new_secret)
	until implicit_port=$(free_port) && ((implicit_port != port)); do :; done
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=127.0.0.1 \
		-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem 2>log
	cat >server.py <<-END
		import signal, ssl
		from aiosmtpd.controller import Controller
		from aiosmtpd.handlers import Mailbox
		from aiosmtpd.smtp import AuthResult

		def admit(server, session, envelope, mechanism, given):
		    return AuthResult(success=(given.login, given.password) == (b"dxp", b"$password"), handled=False)

		tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
		tls.load_cert_chain("cert.pem", "key.pem")
		both = dict(handler=Mailbox("mail"), hostname="127.0.0.1", server_hostname="localhost", authenticator=admit, auth_required=True, ready_timeout=60)
		Controller(port=$port, tls_context=tls, require_starttls=True, **both).start()
		Controller(port=$implicit_port, ssl_context=tls, auth_require_tls=False, auth_exclude_mechanism=["PLAIN"], **both).start()
		print("serving", flush=True)
		signal.pause()
	END
	spawn /usr/bin/python3 server.py
	await_log serving
	{
		setting DXP_TEST_SMTP "smtp://dxp:$password@127.0.0.1:$port"
		setting DXP_TEST_SMTPS "smtps://dxp:$password@127.0.0.1:$implicit_port"
		setting DXP_TEST_SMTP_DIR "$dir"
	} >env
}
