package rig

import (
	"os/exec"

	_ "github.com/ncruces/go-sqlite3/driver" // for database/sql
)

// SqliteFile is in the round's folder.
const SqliteFile = "observations.db"

// SQLite is imported into by its shell.
var SQLite = DatabaseKind{
	Name: "sqlite",
	Open: func(r *Round) (*Database, error) {
		if _, err := r.StartPeer("sqlite"); err != nil {
			return nil, err
		}
		return r.openDatabase("sqlite3", r.Path(SqliteFile), &Database{URL: "sqlite:" + r.Path(SqliteFile)})
	},
	Table: `CREATE TABLE observations (station TEXT, time TEXT, temp REAL, humidity INTEGER, pressure REAL, wind REAL,
		PRIMARY KEY (station, time)) WITHOUT ROWID`,
	Clear: "DELETE FROM observations",
	Usual: sqliteImport, Fastest: sqliteImport,
}

var sqliteImport = Importer{"one `sqlite3 .import`", func(r *Round, _ *Database, _ []string) *exec.Cmd {
	return r.Tool("sqlite3", "-bail", r.Path(SqliteFile), `.import --csv "|`+joinFiles+`" observations`)
}}
