# rclone, a client of SFTP and FTP. Nothing runs.

install_peer() { command -v rclone >/dev/null || apt_install rclone; }
