without_dxp
with_systemd
cd "$CHECKOUT"
for arguments in '' 1.0 '1.0.0 linux/amd' '1.0.0;id'; do
	scripts/release $arguments 2>/tmp/release.log && false || (($? == 2))
done
rm -rf dist
sample 'scripts/release'
refused scripts/release 1.0.0 linux/amd64 2>/tmp/release.log
prints 'is not empty' cat /tmp/release.log
mv dist/1.0.0 /srv/release
cd /srv/release
hide_checkout

sample 'apt install'
saw 'dxp_1.0.0_amd64.deb: OK' 'dxp-agent_1.0.0_amd64.deb: OK' 'dxp_1.0.0_linux_amd64.tar.gz: OK'
prints 'dxp version 1.0.0 (' dxp version
prints 'dxp version 1.0.0 (' dxp --version
[[ -z $(dpkg --verify dxp) && -z $(systemd-analyze verify /usr/lib/systemd/system/dxp.service 2>&1 | grep dxp) ]]
prints 'Mozilla Public License' cat /usr/share/doc/dxp/NOTICES.txt
prints enabled systemctl is-enabled dxp
prints '600 root 700 dxp' stat --printf '%a %U ' /etc/dxp/dxp.env /var/lib/dxp
await curl -fs http://127.0.0.1:8470/readyz
refused dxp status 2>/tmp/status.log
prints /var/lib/dxp/admin.json cat /tmp/status.log

sample 'sudo -u dxp dxp init'
saw http://127.0.0.1:8470/
rows 72
sample 'DXP_ADVERTISE'
await prints https://hub.example.org:8470 dxp key station-001 --profile /var/lib/dxp/admin.json
sample 'dxp completion bash'
prints __start_dxp complete -p dxp
cmp <(dxp completion bash) /usr/share/bash-completion/completions/dxp

# An upgrade restarts the node, with its settings and its data.
cd /srv/release
before=$(</run/dxp.pid)
dpkg -i dxp_1.0.0_amd64.deb dxp-agent_1.0.0_amd64.deb >/tmp/output
[[ $(</run/dxp.pid) != "$before" ]]
await dxp key station-001 --out profile.json --profile /var/lib/dxp/admin.json
prints hub.example.org cat profile.json
mkdir out
sed s/01-15/01-16/ /srv/dxp/inbox/001-*.csv >out/next-day.csv
dxp-agent agent out --to stations --once --settle 0 2>/tmp/agent.log
rows 96 /srv/dxp/observations.db
prints '1.0.0 linux/amd64' dxp agents --profile /var/lib/dxp/admin.json
refused grep -q nats-server /usr/share/doc/dxp-agent/NOTICES.txt

dpkg --purge dxp dxp-agent >/tmp/output
saw 'the data in /var/lib/dxp is kept' 'the data in /srv/dxp is kept'
refused systemctl is-active dxp
[[ -d /var/lib/dxp/journal && ! -e /etc/dxp && ! -e /usr/bin/dxp && ! -L /etc/systemd/system/multi-user.target.wants/dxp.service ]]

sample 'tar -xzf'
hash -r
prints 'dxp-agent version 1.0.0 (' dxp-agent version
ls dxp_1.0.0_linux_amd64/{LICENSE,NOTICES.txt,docs/install.md,completions/{dxp.bash,_dxp,dxp.fish,dxp-agent.ps1}} >/dev/null
cd
dxp init >/tmp/output 2>&1
dxp serve --apply dxp.yaml
rows 72
