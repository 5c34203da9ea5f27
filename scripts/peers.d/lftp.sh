# lftp, an FTP client with TLS. Nothing runs.

install_peer() { command -v lftp >/dev/null || apt_install lftp; }
