text 'prices.eu: {}' >dxp.yaml
# The second sample is for a node with TLS.
export DXP_TLS=true
sample '--amqp 127.0.0.1:5672'
sample 'keytool'
prints 'CN = erp' openssl pkcs12 -in erp.p12 -passin pass:changeit -nokeys -clcerts -nodes
