text 'missing: [-999]' >dxp.yaml
sample 'dxp convert 54511.csv'
