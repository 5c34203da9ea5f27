hub '{queues: {surface: {}}, gateways: {east: {}}, apps: {station: {send: [surface], gateways: [east]}, station-54511: {send: [surface]}}}' --tls
sample 'dxp enrol'
dxp send surface enrolled --profile station.json >/dev/null

dxp key east --out east.json
dxp serve --parent east.json --tls
await dxp token station --via east
text 'id,gateway,from' >stations.csv
sample '--list stations.csv'
prints s54512 ls tokens

dxp key station --out lost.json
sample 'dxp revoke' '3fa9c1d07b52' '$(dxp keys station-54511 | grep -oE "\b[0-9a-f]{12}\b" | head -1)'
for profile in station new newer lost; do refused dxp status --profile $profile.json 2>/dev/null; done
