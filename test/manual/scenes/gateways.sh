text 'station-7' >dxp.yaml
dxp serve --apply dxp.yaml
sample 'dxp routes'
saw east station-7
await curl -fs http://127.0.0.2:8470/readyz
