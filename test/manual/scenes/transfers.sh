hub 'queues: {radar: {}}'
head -c 500000 /dev/urandom >scan.h5
sample 'dxp put radar'
cmp scan.h5 incoming/scan.h5
omit 'curl' 'the test of tus runs them'
