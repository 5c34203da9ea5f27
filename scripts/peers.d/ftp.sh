# The classic BSD ftp client, as tnftp. Nothing runs.

install_peer() { command -v tnftp >/dev/null || apt_install tnftp; }
