with_systemd
install /run/dxp/dxp /usr/local/bin
without_dxp
useradd --system --create-home --home-dir /srv/home dxp
install -d -o dxp /var/lib/dxp
install -D /dev/null /etc/dxp/secrets
echo '{queues: {surface: {}}, apps: {station: {send: [surface]}}}' >dxp.yaml
mkdir -p /data/out
echo 1,2 >/data/out/a.csv
export DXP_DATA=/var/lib/dxp
sample 'dxp service install' 'sudo dxp service install agent' 'await dxp apply dxp.yaml; dxp key station --out station.json; sudo dxp service install agent'
prints 1,2 dxp receive surface --count 1 --wait 1m
prints running dxp service status dxp-agent
