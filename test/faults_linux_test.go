//go:build peers

package test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/bench/launch"
)

var (
	faultCount = flag.Int("faults", 7, "how many faults the cluster's test causes")
	faultName  = flag.String("fault", "", "have it cause only the faults whose name holds this text")
)

// calamity is a kind of fault.
type calamity struct {
	name string
	// halts is set if senders need not be served until it is mended.
	halts bool
	cause func(c *machines, m *launch.Member, random *rand.Rand) (mend func())
}

var calamities = []calamity{
	{"kill", false, func(c *machines, m *launch.Member, _ *rand.Rand) func() { return c.kill(m) }},
	{"kill all", true, func(c *machines, _ *launch.Member, _ *rand.Rand) func() {
		c.Kill()
		return func() {
			for _, m := range c.Members {
				must(c.t, m.Start(c.t.Context()))
			}
		}
	}},
	{"freeze", false, func(c *machines, m *launch.Member, _ *rand.Rand) func() { return c.freeze(m) }},
	{"cut off", false, func(c *machines, m *launch.Member, _ *rand.Rand) func() { return c.isolate(m, true, true) }},
	{"cut what it sends", false, func(c *machines, m *launch.Member, _ *rand.Rand) func() { return c.isolate(m, true, false) }},
	{"cut what it gets", false, func(c *machines, m *launch.Member, _ *rand.Rand) func() { return c.isolate(m, false, true) }},
	{"cut one way to one", false, func(c *machines, m *launch.Member, random *rand.Rand) func() {
		return c.cut(m, c.Members[(slices.Index(c.Members, m)+1+random.IntN(2))%3])
	}},
	{"damage", false, func(c *machines, m *launch.Member, random *rand.Rand) func() {
		restart := c.kill(m)
		c.damage(m, random)
		return restart
	}},
	{"wipe", false, func(c *machines, m *launch.Member, _ *rand.Rand) func() {
		restart := c.kill(m)
		c.wipe(m)
		return restart
	}},
	{"fill", false, func(c *machines, m *launch.Member, _ *rand.Rand) func() { return c.fill(m) }},
}

// For a long run: go test -tags peers ./test -run FaultsLose -faults 200 -seed 2 -timeout 1h -v
func TestAClustersFaultsLoseAndRepeatNothing(t *testing.T) {
	o := startOrdeal(newSite(t), newPostgres(t))
	random := rand.New(rand.NewPCG(*seed, 0))
	kinds := slices.DeleteFunc(slices.Clone(calamities), func(m calamity) bool { return !strings.Contains(m.name, *faultName) })
	for n := 0; n < *faultCount && !t.Failed(); n++ {
		if n%len(kinds) == 0 { // each kind has its turn
			random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		}
		kind, victim, role := kinds[n%len(kinds)], o.whole(), "active"
		if other := random.IntN(3); n%2 == 1 && other > 0 {
			victim, role = o.Members[(slices.Index(o.Members, victim)+other)%3], "standby"
		}
		o.awaitService(isRoaming)
		select {
		case o.large <- struct{}{}:
		default:
		}
		time.Sleep(time.Duration(random.Int64N(int64(40 * time.Millisecond)))) // so it may strike during the upload
		began := time.Now()
		t.Logf("%s fault %d: %s, %s %s", began.Format("15:04:05.000"), n+1, kind.name, role, victim.Name)
		mend := kind.cause(o.machines, victim, random)
		// Some faults end while the others are still making up their minds.
		if brief := random.IntN(4) == 0; brief || kind.halts {
			time.Sleep(time.Duration(random.Int64N(int64(2500 * time.Millisecond))))
		} else {
			o.awaitService(isPersistent)
			t.Logf("  served after %.1f s", time.Since(began).Seconds())
			time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
		}
		mend()
		o.awaitService(isPersistent)
		// Until then the others still show the victim as it was, and the next fault could be a second at once.
		time.Sleep(time.Until(began.Add(2 * time.Second)))
	}
	wrongs := o.verdict()
	for _, wrong := range wrongs[:min(len(wrongs), 20)] {
		t.Errorf("seed %d: %s", *seed, wrong)
	}
}

func TestWithoutFencingTwoMembersAcknowledgeAtOnce(t *testing.T) {
	s := newSite(t)
	s.Program = s.path("dxp-unfenced")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -X dxp/internal/journal.unfenced=yes", "-o", s.Program, "dxp/cmd/dxp")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := launch.Output(build)
	must(t, err)

	o := startOrdeal(s, nil)
	active := o.whole()
	acknowledges := func(byActive bool) {
		o.awaitService(func(a attempt) bool {
			return a.fleeting && a.spell.member != "" && (a.spell.member == active.Name) == byActive
		})
	}
	acknowledges(true)
	mend := o.isolate(active, true, true)
	acknowledges(false)
	acknowledges(true)
	mend()
	contains(t, fmt.Sprint(o.verdict()), "two members acknowledged at once: "+active.Name)
}
