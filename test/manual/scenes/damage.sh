hub 'queues: {orders: {}}' --data /var/lib/dxp
dxp send orders kept --profile /var/lib/dxp/admin.json >/dev/null
stop node
sample 'dxp check --data /var/lib/dxp'
dxp serve --data /var/lib/dxp-new
prints kept dxp receive orders --count 1 --profile /var/lib/dxp-new/admin.json
