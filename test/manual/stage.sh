# What every scene starts with. It runs as root, in an empty home folder.
set -Eeuo pipefail
export HOME=/home/reader PATH=/run/dxp:$PATH
# Go has the modules that are here already. Without -trimpath it shares the cache of the other tests.
export GOPROXY=file://$GOMODCACHE/cache/download GOSUMDB=off GOTOOLCHAIN=local GOFLAGS='-trimpath=false -buildvcs=false' CGO_ENABLED=0
cd
touch /tmp/output
place='the start'
exec 3>&2
trap 'report >&3 2>&1' ERR

# report names the scene's line that has failed, and shows the logs.
report() {
	((BASH_SUBSHELL == 0)) || return 0
	echo "at or after $place, this failed: $(sed -n "${BASH_LINENO[-2]}p" "$0")"
	tail -n 25 /tmp/output /tmp/*.log
}

# await COMMAND... repeats a command until it succeeds.
await() {
	local deadline=$((SECONDS + 90))
	until "$@" >/tmp/await.log 2>&1; do
		((SECONDS < deadline)) || { echo "waited in vain for: $*" >&3 && false; }
		sleep 0.05
	done
}

# prints TEXT COMMAND... wants a command to succeed, and to print the text.
prints() {
	local out
	out=$("${@:2}") && grep -qF -- "$1" <<<"$out" || { printf '%s lacks %s:\n%s\n' "${*:2}" "$1" "$out" >&2 && false; }
}

# saw TEXT... wants the last sample to have printed each text.
saw() { for text; do prints "$text" cat /tmp/output; done; }

# refused COMMAND... wants a command to fail.
refused() { ! "$@"; }

# shows COMMAND OUTPUT is a step of a console sample. To show a missing file is to provide it.
shows() {
	if [[ $1 == 'cat '* && ! -e ${1#cat } ]]; then printf %s "$2" >"${1#cat }"; fi
	eval "$1" >/tmp/shown.log 2>&1
	local ids='s/[0-9a-f]{16}-[0-9]+/ID/g'
	diff -u <(printf %s "$2" | sed -E "$ids") <(sed -E "$ids" /tmp/shown.log)
}

declare -A running

# stop NAME interrupts what a sample has left running, which must end well.
stop() {
	[[ ${running[$1]-} ]] || return 0
	kill "${running[$1]}"
	wait "${running[$1]}"
	unset "running[$1]"
}

# start NAME READY COMMAND... has a command take the place of the last of that name, and waits until it logs READY.
start() {
	stop "$1"
	: >"/tmp/$1.log"
	"${@:3}" >>"/tmp/$1.log" 2>&1 &
	running[$1]=$!
	await has_logged_or_ended "$1" "$2"
	grep -qE "$2" "/tmp/$1.log"
}
has_logged_or_ended() { grep -qE "$2" "/tmp/$1.log" || ! kill -0 "${running[$1]}"; }

# What runs until it is interrupted has a terminal of its own, and a gateway a machine of its own.
dxp() {
	case " $* " in
	' serve '*' --parent '* | ' serve --parent '*) start gateway msg=serving env DXP_DATA=gateway DXP_LISTEN=127.0.0.2:8470 dxp "$@" ;;
	' serve '*) start node 'msg=serving|joining the cluster' env dxp "$@" ;;
	' agent '*' --once '*) stop agent && command dxp "$@" ;;
	' agent '*) start agent msg=watching env dxp "$@" ;;
	*) command dxp "$@" ;;
	esac
}

sudo() { if [[ $1 == -u ]]; then setpriv --reuid "$2" --regid "$2" --init-groups "${@:3}"; else "$@"; fi; }

# hub CONFIGURATION [FLAG...] starts a node in this folder.
hub() {
	echo "$1" >dxp.yaml
	dxp serve --apply dxp.yaml "${@:2}"
}

# rows COUNT [DATABASE] waits until the example's table has so many.
rows() { await prints "=$1=" sqlite3 -readonly "${2:-observations.db}" "select '=' || count(*) || '=' from observations"; }

# without_dxp is for a scene that installs it.
without_dxp() { PATH=${PATH#/run/dxp:}; }

# hide_checkout leaves an empty folder in its place. What is put there is built with Go's cache of the checkout.
hide_checkout() { mount -t tmpfs hidden "$CHECKOUT"; }

# with_systemd has systemctl.sh stand in for systemd, on a system that does not hold services and documents back as images do.
with_systemd() {
	mkdir -p /run/systemd/system
	mv /usr/bin/systemctl /usr/bin/systemctl.real
	install "$CHECKOUT/test/manual/systemctl.sh" /usr/bin/systemctl
	rm -f /usr/sbin/policy-rc.d /etc/dpkg/dpkg.cfg.d/*
}
