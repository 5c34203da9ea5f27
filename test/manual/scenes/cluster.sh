for n in 1 2 3; do ip address add 10.0.0.$n/32 dev lo; done
export DXP_ADVERTISE=10.0.0.1
sample 'cluster.key'
for n in 2 3; do
	start member$n joining env DXP_ADVERTISE=10.0.0.$n dxp serve --data member$n --listen 10.0.0.$n:847$n \
		--cluster 10.0.0.$n:7470 --peers 10.0.0.1:7470,10.0.0.2:7470,10.0.0.3:7470 --cluster-key cluster.key
done
await prints active dxp cluster status
omit 'dxp cluster status' 'who has which role differs from run to run, so only the heading is compared'
text 'dxp cluster status' | sed -n 2p | xargs >heading
dxp cluster status | sed -n 1p | xargs | diff heading -
