mended='{queues: {surface: {}}, apps: {station-54511: {send: [surface]}}, databases: {main: "sqlite:observations.db"},
  formats: {f: {missing: [none], fields: {id: {}, temp: {type: float}}}},
  loads: {surface: {queue: surface, format: f, database: main, table: observations, key: id}}}'
hub "${mended/none/nil}"
dxp key station-54511 --out station.json
printf 'id,temp\na,1\nb,none\n' >day.csv
dxp put surface day.csv --profile station.json >/dev/null
await prints day.csv dxp files list
echo "$mended" >dxp.yaml
sample 'dxp reload'
saw none
rows 2
