echo '{queues: {surface: {}}, apps: {station-54511: {send: [surface]}}}' >dxp.yaml
echo 1,2 >obs.csv
sample '--ftp-passive-ports' 'SECRET' '$(jq -r .secret station.json)'
prints 1,2 dxp receive surface --count 1 --wait 1m
omit 'ftp -A -n' 'TestTheDocumentedScriptForOldStations runs it'
