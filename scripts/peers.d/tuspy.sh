# The tus project's Python client, in a virtual environment. Nothing runs.

install_peer() {
	local wanted='tuspy==1.1.0'
	[[ -f $prefix/.installed && $(<"$prefix/.installed") == "$wanted" ]] && return
	python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
	python3 -m venv --clear "$prefix"
	"$prefix/bin/pip" install --quiet --disable-pip-version-check $wanted
	echo "$wanted" >"$prefix/.installed"
}

print_env() { if [[ -f $prefix/.installed ]]; then setting DXP_TEST_TUS_PYTHON "$prefix/bin/python"; fi; }
