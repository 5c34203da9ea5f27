useradd --system dxp
install -d -o dxp /srv/dxp/erp-{in,out}
text 'erp-in: {path' >dxp.yaml
dxp serve --apply dxp.yaml
printf '[global]\nload printers = no\nsmb ports = 445\n' >/etc/samba/smb.conf
mkdir -p /run/samba
start samba 'ready to serve|waiting for connections' smbd --foreground --debug-stdout --debuglevel 2
smbpasswd() { printf 'secret\nsecret\n' | command smbpasswd -s "$@"; }
sample 'dxp shares'

echo 1,2 >reading.csv
echo '<order/>' >order.xml
dxp put orders order.xml >/dev/null
rm order.xml
await test -e /srv/dxp/erp-out/order.xml
export PASSWD=secret
await smbclient //hub/erp-in -U erp -c ls
sample 'smbclient'
prints '<order/>' cat order.xml
prints 1,2 dxp receive surface --count 1 --wait 1m
