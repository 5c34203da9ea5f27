package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func database(address string) string { return "databases:\n  main: " + address + "\n" }

func (n *node) databaseURL() string {
	n.Helper()
	address, err := n.Document().DatabaseURL("main")
	if err != nil {
		n.Fatal(err)
	}
	return address
}

func TestAVariableReachesTheDriverIntact(t *testing.T) {
	const password = `p@ss:/?#%41 +&='"${HOST}é`
	t.Setenv("PASSWORD", password)
	t.Setenv("HOST", "127.0.0.1:5544")
	for _, written := range []string{
		"postgres://dxp:${PASSWORD}@${HOST}/weather",
		"postgresql://${HOST}/weather?user=dxp&password=${PASSWORD}",
	} {
		n := &node{T: t}
		n.apply("a", database(written), "add databases.main")
		got, err := pgconn.ParseConfig(n.databaseURL())
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, []any{got.User, got.Password, got.Host, int(got.Port), got.Database}, []any{"dxp", password, "127.0.0.1", 5544, "weather"})
		wantEqual(t, n.export(), database(`"`+written+`"`))
		if stored, _ := n.Marshal(); strings.Contains(string(stored), "p@ss") {
			t.Errorf("the variable's value is stored: %s", stored)
		}
	}
}

func TestAVariableForAWholeURLOrFolder(t *testing.T) {
	n := &node{T: t}
	t.Setenv("DB", "postgres://dxp:a%2Fb@127.0.0.1/weather")
	n.apply("a", database("${DB}"), "add databases.main")
	wantEqual(t, n.databaseURL(), "postgres://dxp:a%2Fb@127.0.0.1/weather")

	t.Setenv("DB", filepath.Join(configDir, "my data"))
	n.apply("a", database("sqlite:${DB}/a.db"), "change databases.main")
	wantEqual(t, n.databaseURL(), "sqlite:"+filepath.Join(configDir, "my data")+"/a.db")

	t.Setenv("DB", "sqlite:a.db")
	n.refuse("a", database("${DB}"), false, "a:2: ", "must be absolute")
}

func TestOnlyTheNodeNeedsTheVariables(t *testing.T) {
	text := database("postgres://dxp:${DXP_NEVER_SET}@127.0.0.1/weather")
	_, err := parse(t, text).DatabaseURL("main")
	wantRefusal(t, err, "${DXP_NEVER_SET}")
	(&node{T: t}).refuse("a", text, false, "a:2: databases.main: the node's environment lacks ${DXP_NEVER_SET}")
}

func TestAWrittenPasswordSurvivesAnExportUnseen(t *testing.T) {
	for _, written := range []string{
		"postgres://dxp:sesame@127.0.0.1/weather",
		"postgres://dxp:open@sesame@127.0.0.1/weather",
		"postgres://127.0.0.1:5432/weather?password=sesame&sslpassword=sesame2&sslmode=require",
	} {
		n := &node{T: t}
		n.apply("a", database(written), "add databases.main")
		exported := n.export()
		if strings.Contains(exported, "sesame") {
			t.Errorf("the export shows the password: %s", exported)
		}
		n.apply("export", exported)
		n.prune("export", exported)
		wantEqual(t, n.databaseURL(), written)

		n.refuse("export", strings.Replace(exported, "127.0.0.1", "127.0.0.2", 1), false, "export:2: ", "write the password")
		(&node{T: t}).refuse("export", exported, false, "write the password")

		n.apply("a", database("postgres://dxp:changed@127.0.0.3/weather"), "change databases.main")
		n.apply("export", exported)
	}
}

func TestNoErrorShowsAPassword(t *testing.T) {
	t.Setenv("DB", "oracle://dxp:sesame@db/x")
	for _, text := range []string{
		database("${DB}"),
		database("oracle://dxp:sesame@db/x"),
		database("postgres://dxp:sesame%zz@db/x"),
		database("postgres://dxp:123/sesame@db/x"),
		database("postgres://dxp:sesame#1@db/x"),
		database("host=db password=sesame"),
		database("postgres://dxp:sesame@db/x") + " oops: [",
		database(`"postgres://dxp:sesame@db/x`),
		"databases: postgres://dxp:sesame@db/x",
		"databases: {postgres://dxp:sesame@db/x}",
		"databases: {main: postgres://dxp:open,sesame@db/x}",
		"loads: {a: {database: postgres://dxp:sesame@db/x}}",
		"loads: {a: {database: 'postgres://db/x?password=sesame'}}",
	} {
		_, _, err := State{}.Apply(source("a", text), false)
		if err == nil || strings.Contains(fmt.Sprint(err), "sesame") {
			t.Errorf("%s\ngave: %v", text, err)
		}
	}
}
