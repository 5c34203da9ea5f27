# xmllint, which checks the standard record document against its schema. Nothing runs.

install_peer() { command -v xmllint >/dev/null || apt_install libxml2-utils; }
