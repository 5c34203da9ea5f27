// Package mysql loads into MySQL and MariaDB, by LOAD DATA LOCAL where the server allows it.
package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"dxp/internal/load/db"
)

const connectWait = 10 * time.Second

// options are the parameters of a URL that are not the driver's.
type options struct{ unsynced, noInfile bool }

// Connect connects to the database at a mysql:// URL. Its errors hold no password.
func Connect(ctx context.Context, address string) (*db.Link, error) {
	link, _, err := connect(ctx, address)
	return link, err
}

func connect(ctx context.Context, address string) (*db.Link, options, error) {
	config, chosen, err := parseURL(address)
	if err != nil {
		return nil, chosen, fmt.Errorf("the database's URL is refused: %w", err)
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, chosen, err
	}
	ctx, cancel := context.WithTimeout(ctx, config.Timeout) // which by itself covers only the dialling
	defer cancel()
	link, err := db.Dial(ctx, connector)
	return link, chosen, err
}

// parseURL passes on only those of the driver's parameters that can break no promise.
func parseURL(address string) (*mysql.Config, options, error) {
	var chosen options
	u, err := url.Parse(address)
	if err != nil {
		return nil, chosen, errors.New("it is malformed") // the error itself quotes the URL
	}
	query, passed := u.Query(), url.Values{"tls": {"preferred"}, "timeout": {connectWait.String()}}
	for name := range query {
		switch value := query.Get(name); name {
		case "tls", "timeout", "allowCleartextPasswords":
			passed.Set(name, value)
		case "socket":
		case "unsynced":
			chosen.unsynced = value == "true"
		case "local_infile":
			chosen.noInfile = value == "false"
		default:
			return nil, chosen, fmt.Errorf("it has the parameter %q: use tls, timeout, socket, allowCleartextPasswords, local_infile or unsynced", name)
		}
	}
	// The driver takes the name to verify a certificate against from the address that it parses.
	place := "tcp(" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306")) + ")"
	config, err := mysql.ParseDSN(place + "/?" + passed.Encode())
	if err != nil {
		return nil, chosen, err
	}
	if query.Has("socket") {
		config.Net, config.Addr = "unix", query.Get("socket")
	}
	if config.DBName = strings.TrimPrefix(u.Path, "/"); config.DBName == "" {
		return nil, chosen, errors.New("it names no database: end it with /NAME")
	}
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	config.Timeout = cmp.Or(config.Timeout, connectWait)
	config.ClientFoundRows, config.Logger = true, &mysql.NopLogger{}
	config.Params = map[string]string{"time_zone": "'+00:00'", "autocommit": "1"}
	return config, chosen, config.Apply(mysql.Charset("utf8mb4", ""))
}

// The server's error numbers that we tell apart.
const (
	duplicateEntry = 1062
	duplicateNamed = 1586
	unsafeForLog   = 1592
	// LOAD DATA LOCAL is switched off, as old MySQL, MySQL 8 and MariaDB say it.
	notAllowed, localDisabled, localDisabledMariaDB = 1148, 3948, 4166
)

// BlamesData reports an error that the same values would always cause.
func BlamesData(cause *mysql.MySQLError) bool {
	switch cause.Number {
	case 167, 1467: // AUTO_INCREMENT is spent, which is no fault of a row
		return false
	case 1118, 1265, 1364, 1366, 1369, 1644, 3819: // too large, cut, no default, wrong value, a view's check, SIGNAL, CHECK
		return true
	}
	class := string(cause.SQLState[:2])
	return class == "22" || class == "23" || class == "44" || class == "45"
}

func classify(err error) error {
	if cause, ok := errors.AsType[*mysql.MySQLError](err); ok && BlamesData(cause) {
		return refusal(cause.Number, cause.Message)
	}
	return err
}

// refusal drops the row's number in its statement, which a reader would take for its line.
func refusal(number uint16, message string) *db.Refusal {
	return &db.Refusal{Reason: strings.TrimSuffix(message, " at row 1"), Conflict: number == duplicateEntry || number == duplicateNamed}
}
