hub '{queues: {surface: {}, radar: {}}, apps: {station: {send: [surface, radar]}}}'
dxp key station --out station.json
mkdir -p /data/{out/radar,logger}
echo 1,2 | tee /data/out/a.csv /data/out/radar/b.h5 >/data/logger/c.dat
sample 'dxp agent /data/out'
[[ -e /data/sent/a.csv && -e /data/sent/radar/b.h5 ]]
