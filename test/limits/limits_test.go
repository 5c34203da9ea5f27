// Package limits holds docs/limits.md to the code and to the tests.
package limits

import (
	"cmp"
	"errors"
	"fmt"
	"go/constant"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const root = "../.."

// rowsOf returns the limit that a page gives for each "area: subject" of its first table.
func rowsOf(page string) map[string]string {
	rows := map[string]string{}
	_, table, _ := strings.Cut(page, "--- |\n")
	table, _, _ = strings.Cut(table, "\n\n")
	for line := range strings.Lines(table) {
		cells := append(strings.Split(strings.Trim(line, "| \n"), " | "), "", "")
		rows[cells[0]+": "+cells[1]] = cells[2]
	}
	return rows
}

var (
	quantity = regexp.MustCompile(`(\d[\d,]*)(?: (KiB|MiB|GiB|ms|s|min|h|days|years)\b)?`)
	units    = map[string]int64{
		"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "ms": int64(time.Millisecond), "s": int64(time.Second),
		"min": int64(time.Minute), "h": int64(time.Hour), "days": int64(24 * time.Hour), "years": int64(365 * 24 * time.Hour),
	}
)

func states(text string, value int64) bool {
	return slices.ContainsFunc(quantity.FindAllStringSubmatch(text, -1), func(match []string) bool {
		number, err := strconv.ParseInt(strings.ReplaceAll(match[1], ",", ""), 10, 64)
		return err == nil && number*units[match[2]] == value
	})
}

// compare says where a page and its proofs differ from each other or from the code.
func compare(page, proofs string) (err error) {
	rows, code := rowsOf(page), source{}
	fail := func(format string, args ...any) { err = errors.Join(err, fmt.Errorf(format, args...)) }
	for _, entry := range strings.Split(strings.TrimSpace(proofs), "\n\n")[1:] {
		row, names, _ := strings.Cut(entry, "\n")
		limit, listed := rows[row]
		if delete(rows, row); !listed {
			fail("%s: the table has no such row", row)
			continue
		}
		if !strings.Contains(names, ".Test") {
			fail("%s: name a test of its refusal", row)
		}
		for name := range strings.FieldsSeq(names) {
			folder, inside, _ := strings.Cut(name, ".")
			if strings.HasPrefix(inside, "Test") {
				if !code.hasTest(folder, inside) {
					fail("%s: there is no %s that runs by default", row, name)
				}
			} else if value, known := constant.Int64Val(code.valueOf(folder, inside)); !known {
				fail("%s: there is no constant %s", row, name)
			} else if !states(limit, value) {
				fail("%s: %s is %d, but the table says %q", row, name, value, limit)
			}
		}
	}
	for row := range rows {
		fail("%s: write a test of its refusal, and name it in test/limits/proofs.txt", row)
	}
	return err
}

func TestEveryLimitHasATestAndItsTrueNumber(t *testing.T) {
	page, pageErr := os.ReadFile(root + "/docs/limits.md")
	proofs, proofsErr := os.ReadFile("proofs.txt")
	if err := cmp.Or(pageErr, proofsErr, compare(string(page), string(proofs))); err != nil {
		t.Error(err)
	}
}

func TestTheComparisonFindsEachWrong(t *testing.T) {
	const page, test = "| --- |\n| A | b | 64 MiB | c |\n", "\tmessage.TestCheckRefusesWhatCannotBeCarried\n"
	for proofs, want := range map[string]string{
		"A: b\n\tmessage.MaxBody\n" + test:   "<nil>",
		"":                                   "write a test",
		"A: c\n" + test:                      "no such row",
		"A: b\n\tmessage.MaxBody":            "name a test",
		"A: b\n\tmessage.TestNothing":        "there is no message.TestNothing",
		"A: b\n\tmessage.MaxHeader\n" + test: "is 65536",
		"A: b\n\tmessage.MaxNone\n" + test:   "no constant",
	} {
		if err := compare(page, "#\n\n"+proofs); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v, want %s", proofs, err, want)
		}
	}
}
