hub 'queues: {orders: {}}'
dxp send orders chosen -p region=east --priority 5 >/dev/null
dxp send orders passed -p region=west --priority 5 >/dev/null
sample '--selector' '> 4"' '> 4" --count 1'
saw chosen '"body":"passed"'
