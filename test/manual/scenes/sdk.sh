hub '{queues: {orders: {}}, apps: {erp: {send: [orders], receive: [orders]}}}'
ln -s "$CHECKOUT" dxp
mkdir hello
dxp key erp --out hello/erp.json
cd hello
text 'package main' >main.go
sample 'go mod init'
saw 'two barometers'
go list -deps -f '{{with .Module}}{{.Path}}{{end}} {{.ImportPath}}' . >/tmp/linked.log
refused grep -E 'nats|sqlite|pgx|cobra|dxp/internal/(node|exchange|broker|journal|config|endpoint)' /tmp/linked.log

PATH=${DXP_TEST_GRPCURL%/*}:$PATH
SECRET=$(jq -r .secret erp.json)
sample 'grpcurl'
prints '"body":"hi"' dxp receive orders --count 1 --json --profile erp.json
