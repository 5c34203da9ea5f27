package main

import (
	"os/exec"

	_ "github.com/ncruces/go-sqlite3/driver" // for database/sql
)

const sqliteFile = "observations.db"

var sqlite = databaseKind{
	name: "sqlite",
	open: func(r *round) (*database, error) {
		if _, err := r.startPeer("sqlite"); err != nil {
			return nil, err
		}
		return r.openDatabase("sqlite3", r.path(sqliteFile), &database{url: "sqlite:" + r.path(sqliteFile)})
	},
	table: `CREATE TABLE observations (station TEXT, time TEXT, temp REAL, humidity INTEGER, pressure REAL, wind REAL,
		PRIMARY KEY (station, time)) WITHOUT ROWID`,
	clear: "DELETE FROM observations",
	importers: []importer{{"one `sqlite3 .import`", func(r *round, _ *database, _ []string) *exec.Cmd {
		return r.command("sqlite3", "-bail", r.path(sqliteFile), `.import --csv "|tail -q -n +2 *.csv" observations`)
	}}},
}
