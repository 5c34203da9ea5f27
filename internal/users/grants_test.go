package users_test

import (
	"testing"
	"time"

	"dxp/internal/config"
)

func TestTheOldestSignInGivesWay(t *testing.T) {
	t.Parallel()
	r := start(t, "")
	r.add("li", config.Viewer)
	var tokens []string
	for range 21 {
		r.advance(time.Second)
		tokens = append(tokens, r.signIn("li"))
	}
	equal(t, []bool{r.who(tokens[0]) == "nobody", r.who(tokens[1]) == "nobody"}, []bool{true, false})
}
