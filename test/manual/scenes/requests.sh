text 'billing:' >dxp.yaml
echo 'queues: {surface: {}}' >>dxp.yaml
dxp serve --apply dxp.yaml
for app in erp stock; do dxp key $app --out $app.json; done
sample 'dxp respond'
saw '{"item":7,"left":3}'

echo 1,2 >54511.csv
dxp get surface in --count 1 >/dev/null 2>&1 &
sample '--feedback all'
