hub 'queues: {orders: {}}'
dxp send orders kept >/dev/null
sample 'dxp backup hub.dxp-backup'
dxp serve --data /var/lib/dxp
prints kept dxp receive orders --count 1 --profile /var/lib/dxp/admin.json
