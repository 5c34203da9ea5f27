text 'bulletins: {}' >dxp.yaml
echo 1,2 >hourly.csv
printf '#!/bin/sh\njq -r .secret ~/station.json\n' | install /dev/stdin askpass
export SSH_ASKPASS=$PWD/askpass SSH_ASKPASS_REQUIRE=force
sftp() { command sftp -o StrictHostKeyChecking=accept-new "$@"; }
sample 'sftp -P 2222'
prints 1,2 dxp receive surface --count 1 --wait 1m

text 'ssh_keys' >partner.yaml
dxp apply partner.yaml >/tmp/output
echo 'as before' >password.txt
sample '--password'
prints password dxp keys partner

rm -f /etc/ssh/ssh_host_*
ssh-keygen -qN '' -t ed25519 -f /etc/ssh/ssh_host_ed25519_key
ssh-keygen -qN '' -t rsa -b 2048 -f /etc/ssh/ssh_host_rsa_key
sample '--sftp-host-key'
prints "$(cut -d' ' -f2 /etc/ssh/ssh_host_ed25519_key.pub)" ssh-keyscan -t ed25519 hub.example.org 2>/tmp/scan.log
