text 'climate: {}' >dxp.yaml
dxp serve --apply dxp.yaml
dxp key station-54511 --out station.json
echo 1,2 >54511_2026030108.csv
id=$(dxp put surface 54511_2026030108.csv --profile station.json)
await prints accepted dxp trace "$id"
sample 'dxp trace 54511' '9f2c41d07ab35e68-1772352120000123' '$id'
saw accepted
sample 'dxp trace --app'
saw 54511_2026030108.csv
sample 'dxp board hourly' '2026-03-01' '2d'
prints station-54511 cat march.csv
