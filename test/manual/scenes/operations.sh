mkdir -p /etc/dxp
echo 'queues: {orders: {}}' >/etc/dxp/dxp.yaml
sample 'dxp serve --data /var/lib/dxp'
prints orders dxp status --profile /var/lib/dxp/admin.json --url https://hub.example.org:8470
