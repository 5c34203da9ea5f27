# Prometheus's own checker of metrics, queries and configuration. Nothing runs.

# Debian's package is only unpacked, since installing it would start a server.
install_peer() {
	[[ -x $prefix/usr/bin/promtool ]] && return
	command -v apt-get >/dev/null || die "$peer comes from Debian, and apt-get is missing: set DXP_TEST_PROMTOOL to a promtool"
	as_root apt-get update -qq
	mkdir -p "$prefix"
	(cd "$prefix" && apt-get download -qq prometheus && dpkg-deb --extract prometheus_*.deb . && rm prometheus_*.deb)
}

print_env() { if [[ -x $prefix/usr/bin/promtool ]]; then setting DXP_TEST_PROMTOOL "$prefix/usr/bin/promtool"; fi; }
