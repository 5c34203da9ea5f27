package rig

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"

	_ "github.com/go-sql-driver/mysql" // for database/sql
)

// MariaDB is imported into by LOAD DATA.
var MariaDB = DatabaseKind{
	Name: "mariadb",
	Open: func(r *Round) (*Database, error) {
		server, err := r.StartPeer("mariadb")
		if err != nil {
			return nil, err
		}
		u, err := url.Parse(server.Address)
		if err != nil {
			return nil, err
		}
		return r.openDatabase("mysql", fmt.Sprintf("%s@tcp(%s)%s", u.User, u.Host, u.Path), &Database{URL: server.Address, Servers: server.PIDs})
	},
	Table: `CREATE TABLE observations (station varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin, time datetime(6),
		temp double, humidity bigint, pressure double, wind double,
		PRIMARY KEY (station, time))`,
	Clear: "TRUNCATE observations",
	Usual: Importer{"`LOAD DATA LOCAL`", func(r *Round, db *Database, files []string) *exec.Cmd {
		var script string
		for _, file := range files {
			script += loadData(file) + " IGNORE 1 LINES;"
		}
		return mariadb(r, db, `exec "$@"`, "START TRANSACTION;"+script+"COMMIT")
	}},
	Fastest: Importer{"one `LOAD DATA LOCAL`", func(r *Round, db *Database, _ []string) *exec.Cmd {
		return mariadb(r, db, joinFiles+` | "$@"`, loadData("/dev/stdin"))
	}},
}

func loadData(file string) string {
	return fmt.Sprintf("LOAD DATA LOCAL INFILE '%s' INTO TABLE observations CHARACTER SET utf8mb4 FIELDS TERMINATED BY ','", file)
}

// mariadb runs statements by a line of shell, in which "$@" is the client.
func mariadb(r *Round, db *Database, line, statements string) *exec.Cmd {
	u, _ := url.Parse(db.URL) // it was parsed to open the database
	cmd := r.Tool("sh", "-c", line, "sh", "mariadb", "--no-defaults", "--local-infile",
		"--host", u.Hostname(), "--port", u.Port(), "--user", u.User.Username(), "--execute", statements, u.Path[1:])
	password, _ := u.User.Password()
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+password)
	return cmd
}
