hub '{}'
dxp user add li --role viewer >/tmp/output 2>&1
head=$(dxp audit verify | grep -oE '[0-9]+:[0-9a-f]+')
sample 'dxp audit verify' '1204:9f2c…' '$head'
prints user.add cat audit.jsonl
