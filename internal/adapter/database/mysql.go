package database

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"dxp/internal/adapter/mapper"
	"dxp/internal/load/db"
	loading "dxp/internal/load/mysql"
	"dxp/internal/wait"
)

var mysqlSyntax = db.NewSyntax(`(?s:'(?:[^'\\]|\\.)*')`, `(?s:"(?:[^"\\]|\\.)*")`, "`[^`]*`", `(?:#|--\s)[^\n]*`)

var mysqlProduct = product{
	settings: "SET sql_mode = concat_ws(',', nullif(@@sql_mode, ''), 'STRICT_ALL_TABLES')", // so that no value is cut to fit
	// With a snapshot, the transaction is one of InnoDB's from its start, and mysqlWriters finds it.
	begin: "START TRANSACTION WITH CONSISTENT SNAPSHOT", commit: "COMMIT", rollback: "ROLLBACK", changed: "SELECT row_count()",
	bind: mysqlBind, value: mysqlValue, blame: mysqlBlame, writers: mysqlWriters,
}

func mysqlBind(statement string, params []any) (_ string, args []any, err error) {
	statement, err = mysqlSyntax.Replace(statement, len(params), func(i int) string {
		args = append(args, params[i])
		return "?"
	})
	return statement, args, err
}

func mysqlValue(typeName string, scanned any) any {
	text, isText := scanned.([]byte)
	switch {
	case !isText:
		return plainValue(scanned)
	case typeName == "DECIMAL" || strings.HasSuffix(typeName, "BIGINT"):
		return mapper.Number(string(text))
	case strings.HasSuffix(typeName, "BLOB") || strings.HasSuffix(typeName, "BINARY") || typeName == "BIT" || typeName == "GEOMETRY":
		return text
	case typeName == "JSON":
		if value, err := mapper.JSON.Read(text); err == nil {
			return value
		}
	}
	return string(text)
}

func mysqlBlame(err error) (Blame, bool) {
	cause, answered := errors.AsType[*mysql.MySQLError](err)
	if !answered {
		return 0, false
	}
	switch cause.Number {
	case 1053, 1180, 1927: // the server is stopping, a commit went wrong, or the connection was killed
		return 0, false
	case 1205, 1213, 1317, 1969, 3024: // a lock's timeout, a deadlock, or a statement that was stopped
		return Conflict, true
	}
	if loading.BlamesData(cause) || string(cause.SQLState[:2]) == "21" {
		return Data, true
	}
	return Outage, true
}

// InnoDB renews its list of transactions only once nobody has read it for a tenth of a second.
// So polls take turns, and a list counts only if it shows the very query that asked for it.
const listRest = 110 * time.Millisecond

var listTurn = make(chan struct{}, 1)

func mysqlWriters(c Conn) Writers {
	return func(ctx context.Context) ([]string, error) {
		select {
		case listTurn <- struct{}{}:
			defer func() { <-listTurn }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		for {
			fresh, open := false, []string(nil)
			_, err := c.Run(ctx, fmt.Sprintf(`
				SELECT locate('%s', coalesce(trx_query, '')) > 0, concat('the transaction that connection ', trx_mysql_thread_id, ' began at ', trx_started)
				FROM information_schema.innodb_trx`, rand.Text()), nil, func(row Row) error {
				if row.Values[0] == int64(1) {
					fresh = true
				} else {
					open = append(open, fmt.Sprint(row.Values[1]))
				}
				return nil
			})
			if err != nil || fresh {
				return open, err
			}
			if !wait.Pause(ctx, listRest) {
				return nil, ctx.Err()
			}
		}
	}
}
