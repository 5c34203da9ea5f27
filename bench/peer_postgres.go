package main

import (
	"fmt"
	"os/exec"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // for database/sql
)

var postgres = databaseKind{
	name: "postgres",
	open: func(r *round) (*database, error) {
		server, err := r.startPeer("postgres")
		if err != nil {
			return nil, err
		}
		return r.openDatabase("pgx", server.address, &database{url: server.address, servers: server.pids})
	},
	table: `CREATE TABLE observations (station text, time timestamptz, temp float8, humidity bigint, pressure float8, wind float8,
		PRIMARY KEY (station, time))`,
	clear: "TRUNCATE observations",
	importers: []importer{
		{"a `\\copy` per file", copyEachFile()},
		{"a `\\copy` per file, all in one transaction", copyEachFile("--single-transaction")},
	},
}

// copyEachFile loads all the files in one psql session.
func copyEachFile(flags ...string) func(*round, *database, []string) *exec.Cmd {
	return func(r *round, db *database, files []string) *exec.Cmd {
		var script strings.Builder
		for _, file := range files {
			fmt.Fprintf(&script, "\\copy observations from '%s' with (format csv, header)\n", file)
		}
		cmd := r.command("psql", append([]string{"--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file=-", "--dbname=" + db.url}, flags...)...)
		cmd.Stdin = strings.NewReader(script.String())
		return cmd
	}
}
