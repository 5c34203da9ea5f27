#!/usr/bin/env bash
# A stand-in for systemctl where systemd does not run. It starts a unit's command as the unit's user, in its
# folder, with its variables, and with /usr and /etc read-only. It applies none of the other restrictions.
set -euo pipefail
words=()
for word; do [[ $word == -* ]] || words+=("$word"); done
verb=${words[0]} name=${words[-1]%.service}
unit=$(ls {/etc,/usr/lib}/systemd/system/"$name.service" 2>/dev/null | head -1) || true
setting() { sed -n "s/^$1=//p" "$unit"; }
is_active() { [[ -e /run/$name.pid ]] && ! flock -n "/run/$name.pid" true; }

stop() {
	if is_active; then kill "$(<"/run/$name.pid")" && flock "/run/$name.pid" true; fi
}

start() {
	if is_active; then return; fi
	local variables=() command
	if [[ $(setting EnvironmentFile) ]]; then mapfile -t variables < <(grep '^[A-Z]' "$(setting EnvironmentFile)"); fi
	eval "command=($(setting ExecStart))"
	exec 4>"/run/$name.pid"
	flock 4
	cd "$(setting WorkingDirectory)"
	setsid unshare --mount sh -c 'mount --bind -o ro /usr /usr && mount --bind -o ro /etc /etc && exec "$@"' - \
		setpriv --reuid "$(setting User)" --regid "$(setting User)" --init-groups --no-new-privs --reset-env \
		env "${variables[@]}" "${command[@]}" </dev/null >>"/tmp/service-$name.log" 2>&1 3>&- &
	echo $! >&4
}

case $verb in
daemon-reload) ;;
start) start ;;
stop) stop ;;
restart) stop && start ;;
is-active) is_active ;;
show) if [[ $* == *FragmentPath* ]]; then echo "FragmentPath=$unit"; elif is_active; then echo SubState=running; else echo SubState=dead; fi ;;
*) exec systemctl.real --root=/ "$@" ;;
esac
