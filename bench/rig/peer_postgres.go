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
	Usual: Importer{"a `\\copy` per file", copyEachFile},
	Fastest: Importer{"one `\\copy`", func(r *Round, db *Database, _ []string) *exec.Cmd {
		return psql(r, db, `\copy observations from program '`+joinFiles+`' with (format csv)`)
	}},
}

// copyEachFile loads all the files in one psql session.
func copyEachFile(r *Round, db *Database, files []string) *exec.Cmd {
	var script strings.Builder
	for _, file := range files {
		fmt.Fprintf(&script, "\\copy observations from '%s' with (format csv, header)\n", file)
	}
	return psql(r, db, script.String())
}

func psql(r *Round, db *Database, script string) *exec.Cmd {
	cmd := r.Tool("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file=-", "--dbname="+db.URL)
	cmd.Stdin = strings.NewReader(script)
	return cmd
}
