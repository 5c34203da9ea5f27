# ecCodes and jq, with which the example in docs/readers.md decodes BUFR. Nothing runs.

install_peer() { command -v bufr_dump >/dev/null && command -v jq >/dev/null || apt_install libeccodes-tools jq; }
