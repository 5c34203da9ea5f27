package load

import (
	"context"
	"net/url"
	"os"
	"testing"
)

// The whole suite runs on SQL Server too when DXP_TEST_SQLSERVER is the URL of an account that may create databases.
func init() {
	if os.Getenv("DXP_TEST_SQLSERVER") != "" {
		databases["sqlserver"] = newSQLServer
	}
}

func newSQLServer(t testing.TB) string {
	server, name := openDatabase(t, "sqlserver", os.Getenv("DXP_TEST_SQLSERVER")), uniqueName()
	server.run("CREATE DATABASE "+name, "ALTER DATABASE "+name+" SET READ_COMMITTED_SNAPSHOT ON")
	t.Cleanup(func() {
		_, err := server.Exec(context.Background(), "ALTER DATABASE "+name+" SET SINGLE_USER WITH ROLLBACK IMMEDIATE; DROP DATABASE "+name)
		must(t, err)
	})
	return changeURL(t, server.url, func(u *url.URL) {
		query := u.Query()
		query.Set("database", name)
		u.RawQuery = query.Encode()
	})
}
