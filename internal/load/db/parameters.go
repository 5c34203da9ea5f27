package db

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Syntax finds the parameters of a statement, for a database that does not write them as $1.
type Syntax struct {
	tokens func() *regexp.Regexp // compiled at first use, which an agent never makes
}

// NewSyntax takes patterns for the database's strings, names and comments beyond the standard
// ones, which they override. Nothing in those is a parameter.
func NewSyntax(opaque ...string) Syntax {
	opaque = append(opaque, `'[^']*'`, `"[^"]*"`, `(?s:/\*.*?\*/)`, `[\pL_][\pL\pN_$]*`, `\$\d+`)
	return Syntax{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(strings.Join(opaque, "|")) })}
}

// Replace puts what write returns, for an index from 0, in the place of each parameter.
// The statement must use all its count parameters, and no other.
func (s Syntax) Replace(sql string, count int, write func(index int) string) (_ string, err error) {
	used := make([]bool, count)
	sql = s.tokens().ReplaceAllStringFunc(sql, func(token string) string {
		if token[0] != '$' {
			return token
		}
		n, _ := strconv.Atoi(token[1:]) // one that is too long is out of range too
		if n < 1 || n > count {
			err = fmt.Errorf("the statement has %s, and params has %d", token, count)
			return token
		}
		used[n-1] = true
		return write(n - 1)
	})
	for i := 0; i < count && err == nil; i++ {
		if !used[i] {
			err = fmt.Errorf("the statement lacks $%d: write its parameters as $1, $2 and so on", i+1)
		}
	}
	return sql, err
}
