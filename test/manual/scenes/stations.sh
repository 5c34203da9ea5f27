text 'watch:' >dxp.yaml
dxp serve --apply dxp.yaml
dxp key station-54511 --out station.json
mkdir -p /data/{out/hourly,logger,radar}
echo 1,2 >/data/out/hourly/a.csv
touch -d 2026-03-02 /data/out/hourly/a.csv
sample '--managed'
prints 1,2 dxp receive surface --count 1 --wait 1m
await prints online dxp agents
sample 'dxp agents'
saw station-54511
sample 'dxp resend'
prints dxp_resend dxp receive surface --count 1 --wait 1m --json
