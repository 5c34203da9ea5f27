hub '{queues: {orders: {}}, apps: {erp: {send: [orders], receive: [orders]}}}'
dxp key erp --out erp.json
text 'import json, zeep' >client.py
prints tea "$DXP_TEST_ZEEP_PYTHON" client.py
sample 'curl'
saw 'repeat>true<'
