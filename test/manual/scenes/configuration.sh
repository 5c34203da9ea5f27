mkdir inbox
text 'station-54511: {send' >dxp.yaml
dxp serve --apply dxp.yaml
for n in 1 2 3 4 5 6; do echo "queues: {q$n: {}}" >more.yaml && dxp apply more.yaml >/dev/null; done
sample 'dxp config history'
saw q6
