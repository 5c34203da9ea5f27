package main

import (
	"context"
	"database/sql"
	"errors"
	"os/exec"
)

// databaseKind is a database product, and the usual ways to load files into it by hand.
type databaseKind struct {
	name      string
	open      func(*round) (*database, error)
	table     string // creates the table for the importers, keyed as dxp keys its own
	clear     string // empties it
	importers []importer
}

// importer loads files from the folder that the command will run in.
type importer struct {
	name    string
	command func(r *round, db *database, files []string) *exec.Cmd
}

// database is an empty database that lasts for the round.
type database struct {
	*sql.DB
	url     string // as dxp's configuration takes it
	servers []int
}

func (r *round) openDatabase(driver, source string, db *database) (_ *database, err error) {
	if db.DB, err = sql.Open(driver, source); err == nil {
		r.atEnd(db.Close)
	}
	return db, err
}

// expect checks that the table holds the station's rows, no more and no less.
func (db *database) expect(ctx context.Context, want totals) error {
	var got totals
	if err := db.QueryRowContext(ctx, "SELECT count(*), coalesce(sum(humidity), 0) FROM observations").Scan(&got.rows, &got.humidity); err != nil {
		return err
	}
	return got.expect(want)
}

func (got totals) expect(want totals) error {
	return errors.Join(expectCount("rows", got.rows, want.rows), expectCount("as the sum of humidity", got.humidity, want.humidity))
}
