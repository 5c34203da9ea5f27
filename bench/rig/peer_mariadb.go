package rig

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"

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
	Clear:     "TRUNCATE observations",
	Importers: []Importer{{"`LOAD DATA LOCAL`", loadData}},
}

func loadData(r *Round, db *Database, files []string) *exec.Cmd {
	u, _ := url.Parse(db.URL) // it was parsed to open the database
	var script string
	for _, file := range files {
		script += fmt.Sprintf("LOAD DATA LOCAL INFILE '%s' INTO TABLE observations CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' IGNORE 1 LINES;\n", file)
	}
	cmd := r.Tool("mariadb", "--no-defaults", "--local-infile", "--host", u.Hostname(), "--port", u.Port(), "--user", u.User.Username(), u.Path[1:])
	cmd.Stdin = strings.NewReader("START TRANSACTION;" + script + "COMMIT;")
	password, _ := u.User.Password()
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+password)
	return cmd
}
