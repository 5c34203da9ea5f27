package convert

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestScaledNumbersAgreeWithExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	style := numberStyle{point: '.'}
	for range 20_000 {
		text := fmt.Sprintf("%d.%de%d", random.Int64()>>random.IntN(64)-9, random.Int64()>>random.IntN(64), random.IntN(40)-20)
		by := fmt.Sprintf("%de%d", 1+random.IntN(999), random.IntN(8)-5)
		want, _ := new(big.Rat).SetString(text)
		factor, _ := new(big.Rat).SetString(by)
		plus := fmt.Sprintf("%de%d", random.IntN(60000)-30000, random.IntN(6)-4)
		term, _ := new(big.Rat).SetString(plus)
		nearest, _ := want.Mul(want, factor).Add(want, term).Float64()

		n, _ := style.parse([]byte(text))
		scale, _ := style.parse([]byte(by))
		offset, _ := style.parse([]byte(plus))
		n = n.times(scale).plus(offset)
		exact, _ := new(big.Rat).SetString(string(n.append(nil)))
		if got, err := n.float(); err != nil || got != nearest || exact.Cmp(want) != 0 {
			t.Fatalf("%s × %s gives %s and %v, want %v", text, by, n.append(nil), got, nearest)
		}
	}
}
