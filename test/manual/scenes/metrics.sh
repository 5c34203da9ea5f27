hub '{}'
mkdir -p /etc/prometheus
sample 'dxp user add prometheus'
prints dxp_node_info curl -fsu "prometheus:$(</etc/prometheus/dxp.secret)" http://127.0.0.1:8470/metrics
