without_dxp
PATH=$HOME/go/bin:$PATH
refused grep -E '^(replace|exclude)|=>' "$CHECKOUT/go.mod"

# The repository has what a commit of the work tree would.
git init -q --bare /srv/dxp.git
git --git-dir /srv/dxp.git --work-tree "$CHECKOUT" -C "$CHECKOUT" add -A
git --git-dir /srv/dxp.git --work-tree "$CHECKOUT" -c user.name=dxp -c user.email=dxp@example.org commit -qm 'The work tree'
hide_checkout
ln -s "$CHECKOUT" dxp
set -P
GOFLAGS=''
git config --global safe.directory '*'
sample 'git clone' 'URL' 'file:///srv/dxp.git'
saw "$(git rev-parse --short=12 HEAD)"
prints 'dxp-agent version' dxp-agent version

mkdir ~/weather
cd ~/weather
umount "$CHECKOUT"
hide_checkout
dxp init >/tmp/output 2>&1
dxp serve --apply dxp.yaml
rows 72
