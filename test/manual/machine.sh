# Usage, in new namespaces: machine.sh EMPTY-FOLDER PROGRAM < SCENE
# Runs a scene on a throwaway copy of this machine, whose network is its loopback alone.
set -euo pipefail
scratch=$1 program=$2 root=$1/root
mount -t tmpfs scratch "$scratch"

# copy DIR shows a folder on the machine, and keeps what is written to it in memory.
copy() {
	local layer
	layer=$(mktemp -d -p "$scratch")
	mkdir -p "$layer"/{upper,work} "$root$1"
	mount -t overlay copy -o "lowerdir=$1,upperdir=$layer/upper,workdir=$layer/work" "$root$1"
}

copy /
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
for dir in /tmp /run /home /srv /mnt; do mount -t tmpfs -o mode=755 empty "$root$dir"; done
chmod 1777 "$root/tmp"
for dir in "$CHECKOUT" "$GOROOT" "$GOMODCACHE"; do copy "$dir"; done
for peer in ${!DXP_TEST_@}; do copy "${!peer%/bin/*}"; done
mkdir -p "$root$GOCACHE" "$root/run/dxp" "$root/home/reader"
mount --bind "$GOCACHE" "$root$GOCACHE"
touch "$root/run/dxp/dxp"
mount --bind -o ro "$program" "$root/run/dxp/dxp"

ip link set lo up
hostname hub
rm -f "$root/etc/hosts"
echo '127.0.0.1 localhost hub hub.example.org' >"$root/etc/hosts"
cat "$CHECKOUT/test/manual/stage.sh" - >"$root/run/scene.sh"
exec chroot "$root" bash /run/scene.sh </dev/null
