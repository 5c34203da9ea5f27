package database

import (
	"errors"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"dxp/internal/adapter/mapper"
	"dxp/internal/load/sqlserver"
)

// A transaction is listed from the moment it touches the database.
const sqlServerTransactions = `
	SELECT concat('transaction ', transaction_id) FROM sys.dm_tran_database_transactions
	WHERE database_id = DB_ID() AND database_transaction_type = 1 AND transaction_id <> CURRENT_TRANSACTION_ID()`

var sqlServerProduct = product{
	settings: "SET XACT_ABORT, ANSI_WARNINGS ON; SET IMPLICIT_TRANSACTIONS OFF; SET DATEFORMAT ymd",
	begin:    "BEGIN TRANSACTION", commit: sqlserver.Commit, rollback: sqlserver.Rollback, changed: "SELECT ROWCOUNT_BIG()",
	bind: func(statement string, params []any) (string, []any, error) {
		statement, err := sqlserver.NameParameters(statement, len(params))
		return statement, params, err
	},
	value: sqlServerValue, blame: sqlServerBlame, failsMidway: true,
	writers: func(c Conn) Writers { return listedBy(c, sqlServerTransactions) },
}

// sqlServerTimes write each type so that the server reads the same value back, as a poll's cursor needs.
var sqlServerTimes = map[string]string{
	"DATE":           time.DateOnly,
	"TIME":           "15:04:05.9999999",
	"SMALLDATETIME":  "2006-01-02T15:04:05",
	"DATETIME":       "2006-01-02T15:04:05.999",
	"DATETIME2":      "2006-01-02T15:04:05.9999999",
	"DATETIMEOFFSET": "2006-01-02T15:04:05.9999999Z07:00",
}

func sqlServerValue(typeName string, scanned any) any {
	switch v := scanned.(type) {
	case time.Time:
		if layout, known := sqlServerTimes[typeName]; known {
			return v.Format(layout)
		}
		return v.Format(time.RFC3339Nano)
	case []byte:
		var id mssql.UniqueIdentifier
		if typeName == "DECIMAL" || typeName == "MONEY" || typeName == "SMALLMONEY" {
			return mapper.Number(string(v))
		} else if typeName == "UNIQUEIDENTIFIER" && id.Scan(v) == nil {
			return id.String()
		}
	}
	return plainValue(scanned)
}

// fatalClass is the severity from which an error ends the connection.
const fatalClass = 20

func sqlServerBlame(err error) (Blame, bool) {
	cause, answered := errors.AsType[mssql.Error](err)
	if !answered || cause.Class >= fatalClass {
		return 0, false
	} else if _, blamed := sqlserver.Blame(err); blamed {
		return Data, true
	}
	switch cause.Number {
	case 1205, 1222, 3960: // a deadlock, a lock's timeout, or a snapshot's conflict
		return Conflict, true
	}
	return Outage, true
}
