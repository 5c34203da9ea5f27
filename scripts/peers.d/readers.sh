# The tools that the benchmark holds dxp's readers against. Nothing runs. Its one variable is DuckDB's shell.

install_peer() {
	local tool
	for tool in jq mawk perl xlsx2csv xmlstarlet; do
		command -v "$tool" >/dev/null || apt_install "$tool"
	done
	conda_install duckdb-cli
}

print_env() { if [[ -x $prefix/bin/duckdb ]]; then setting DXP_TEST_DUCKDB "$prefix/bin/duckdb"; fi; }
