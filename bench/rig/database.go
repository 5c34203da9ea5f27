package rig

import (
	"context"
	"database/sql"
	"errors"
	"os/exec"
)

// DatabaseKind is a database product, and the ways to load files into it by hand.
type DatabaseKind struct {
	Name  string
	Open  func(*Round) (*Database, error)
	Table string // creates the table for the importers, keyed as dxp keys its own
	Clear string // empties it
	// Usual loads the files that it is given, and Fastest all of the folder's as one.
	Usual, Fastest Importer
}

// joinFiles prints the rows of all the folder's files, however many there are.
const joinFiles = "ls | xargs tail -q -n +2"

// Importer loads files from the folder that the command will run in.
type Importer struct {
	Name string
	Tool func(r *Round, db *Database, files []string) *exec.Cmd
}

// Database is an empty database that lasts for the round.
type Database struct {
	*sql.DB
	URL     string // as dxp's configuration takes it
	Servers []int
}

func (r *Round) openDatabase(driver, source string, db *Database) (_ *Database, err error) {
	if db.DB, err = sql.Open(driver, source); err == nil {
		r.AtEnd(db.Close)
	}
	return db, err
}

// Expect checks that the table holds the station's rows, no more and no less.
func (db *Database) Expect(ctx context.Context, want Totals) error {
	var got Totals
	if err := db.QueryRowContext(ctx, "SELECT count(*), coalesce(sum(humidity), 0) FROM observations").Scan(&got.Rows, &got.Humidity); err != nil {
		return err
	}
	return got.Expect(want)
}

// Expect says how the totals differ from those that are wanted.
func (got Totals) Expect(want Totals) error {
	return errors.Join(ExpectCount("rows", got.Rows, want.Rows), ExpectCount("as the sum of humidity", got.Humidity, want.Humidity))
}
