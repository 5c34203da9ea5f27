echo '{queues: {orders: {}}, apps: {erp: {send: [orders]}}}' >dxp.yaml
sample '--stomp'
text 'import json, stomp' | "$DXP_TEST_STOMP_PYTHON"
prints hello dxp receive orders --count 1 --wait 1m
