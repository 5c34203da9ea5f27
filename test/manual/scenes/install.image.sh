omit 'docker build' 'needs a Docker engine; this scene does by hand what the Dockerfile says'

# The build sees only what .dockerignore lets through.
cd "$CHECKOUT"
dockerfile=$(sed -z 's/\\\n//g' Dockerfile)
sed -n 's/^!//p' .dockerignore | tar -cf /tmp/context.tar --exclude '*_test.go' --exclude testdata -T -
cd /
hide_checkout
cd "$CHECKOUT"
tar -xf /tmp/context.tar
VERSION=1.0.0 sh -c "$(sed -En 's/^RUN (--mount=[^ ]+ +)*//p' <<<"$dockerfile")"
prints 'The Go Authors' cat /image/usr/share/doc/dxp/NOTICES.txt

last() { sed -n "s/^$1 //p" <<<"$dockerfile" | tail -1; }
container=(env -i $(last ENV) /usr/bin/unshare --root /image --wd "$(last WORKDIR)" --setuid "$(last USER | cut -d: -f1)" --setgid "$(last USER | cut -d: -f2)" dxp)
prints 'dxp version 1.0.0 (' "${container[@]}" version
"${container[@]}" init >/tmp/output 2>&1
start node msg=serving "${container[@]}" serve --apply dxp.yaml --advertise hub.example.org
rows 72 /image/srv/dxp/observations.db
prints surface "${container[@]}" status
prints https://hub.example.org:8470 "${container[@]}" key station-001
