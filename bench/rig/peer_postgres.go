package rig

import (
	"fmt"
	"os/exec"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // for database/sql
)

// Postgres is imported into by psql.
var Postgres = DatabaseKind{
	Name: "postgres",
	Open: func(r *Round) (*Database, error) {
		server, err := r.StartPeer("postgres")
		if err != nil {
			return nil, err
		}
		return r.openDatabase("pgx", server.Address, &Database{URL: server.Address, Servers: server.PIDs})
	},
	Table: `CREATE TABLE observations (station text, time timestamptz, temp float8, humidity bigint, pressure float8, wind float8,
		PRIMARY KEY (station, time))`,
	Clear: "TRUNCATE observations",
	Importers: []Importer{
		{"a `\\copy` per file", copyEachFile()},
		{"a `\\copy` per file, all in one transaction", copyEachFile("--single-transaction")},
	},
}

// copyEachFile loads all the files in one psql session.
func copyEachFile(flags ...string) func(*Round, *Database, []string) *exec.Cmd {
	return func(r *Round, db *Database, files []string) *exec.Cmd {
		var script strings.Builder
		for _, file := range files {
			fmt.Fprintf(&script, "\\copy observations from '%s' with (format csv, header)\n", file)
		}
		cmd := r.Tool("psql", append([]string{"--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file=-", "--dbname=" + db.URL}, flags...)...)
		cmd.Stdin = strings.NewReader(script.String())
		return cmd
	}
}
