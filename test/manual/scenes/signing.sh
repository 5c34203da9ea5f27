hub '{queues: {reports: {}}, apps: {station: {send: [reports]}, archive: {receive: [reports]}}}'
for app in station archive; do dxp key $app --out $app.json; done
sample 'dxp seal new'
text 'public_keys' | sed "/station:/s/dxp1.…/$(awk '{print $NF}' station.pub)/; /archive:/s/dxp1.…/$(awk '{print $NF}' archive.pub)/" >dxp.yaml
dxp apply dxp.yaml >/dev/null
echo 1,2 >54511.csv
sample 'dxp verify' 'proofs/ID.' 'proofs/*.'
cmp 54511.csv in/54511.csv
