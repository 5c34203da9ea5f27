# systemd-analyze, which checks the unit that dxp service writes. Nothing runs.

install_peer() { command -v systemd-analyze >/dev/null || apt_install systemd; }
