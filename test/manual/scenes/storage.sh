mkdir -p /etc/dxp
sample 'dxp data-key'
[[ -e /var/lib/dxp/encrypted ]]
