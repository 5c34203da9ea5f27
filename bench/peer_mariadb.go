package main

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"

	_ "github.com/go-sql-driver/mysql" // for database/sql
)

var mariadb = databaseKind{
	name: "mariadb",
	open: func(r *round) (*database, error) {
		server, err := r.startPeer("mariadb")
		if err != nil {
			return nil, err
		}
		u, err := url.Parse(server.address)
		if err != nil {
			return nil, err
		}
		return r.openDatabase("mysql", fmt.Sprintf("%s@tcp(%s)%s", u.User, u.Host, u.Path), &database{url: server.address, servers: server.pids})
	},
	table: `CREATE TABLE observations (station varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin, time datetime(6),
		temp double, humidity bigint, pressure double, wind double,
		PRIMARY KEY (station, time))`,
	clear:     "TRUNCATE observations",
	importers: []importer{{"`LOAD DATA LOCAL`", loadData}},
}

func loadData(r *round, db *database, files []string) *exec.Cmd {
	u, _ := url.Parse(db.url) // it was parsed to open the database
	var script string
	for _, file := range files {
		script += fmt.Sprintf("LOAD DATA LOCAL INFILE '%s' INTO TABLE observations CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' IGNORE 1 LINES;\n", file)
	}
	cmd := r.command("mariadb", "--no-defaults", "--local-infile", "--host", u.Hostname(), "--port", u.Port(), "--user", u.User.Username(), u.Path[1:])
	cmd.Stdin = strings.NewReader("START TRANSACTION;" + script + "COMMIT;")
	password, _ := u.User.Password()
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+password)
	return cmd
}
