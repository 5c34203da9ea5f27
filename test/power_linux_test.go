//go:build peers

package test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dxp/bench/launch"
	"dxp/internal/powertest"
)

var powerCuts = flag.Int("cuts", 6, "at how many moments the power is cut, besides those of the acknowledgements")

// slowSync is how long a sync takes, so that an answer which does not wait for it overtakes it.
const slowSync = 10 * time.Millisecond

// poweredHub is a hub whose data folder and database are on a disk that can lose power.
type poweredHub struct {
	*hub
	disk  *powertest.Disk
	ports map[string]string
	keyed []string // the flags for its key, if it has one
	delay atomic.Int64

	mu       sync.Mutex
	luck     *rand.Rand
	lies     string // a pattern of the paths whose syncs do nothing
	promises []promise
	moments  []moment // one during each sync
}

// promise is what an acknowledgement has said. It fails unless a recovered hub keeps it.
type promise struct {
	name string
	kept func(recovered *hub) error
}

// moment is a cut, and how many promises had been made before it.
type moment struct {
	during   string
	image    *powertest.Image
	promises int
}

// linkData has the commands of a site find the data folder, which the hub itself is to make.
func linkData(s *site) { must(s.t, os.Symlink("disk/data", s.path("dxp-data"))) }

func startPoweredHub(t *testing.T, encrypted bool) *poweredHub {
	s := newSite(t)
	p := &poweredHub{disk: powertest.Mount(t, s.path("disk")), ports: map[string]string{}, luck: rand.New(rand.NewPCG(*seed, 0))}
	p.disk.OnSync(p.duringSync)
	linkData(s)
	if encrypted {
		s.dxp("data-key", "data.key").ok()
		p.keyed = []string{"--data-key", s.path("data.key")}
	}
	flags := append([]string{"--data", "disk/data"}, p.keyed...)
	for _, protocol := range []string{"amqp", "stomp", "ftp", "sftp"} {
		p.ports[protocol] = launch.FreeAddress()
		flags = append(flags, "--"+protocol, p.ports[protocol])
	}
	p.hub = s.serve(powerConfig(), flags...)
	p.delay.Store(int64(slowSync))
	return p
}

func (p *poweredHub) duringSync(file string) bool {
	time.Sleep(time.Duration(p.delay.Load()))
	p.mu.Lock()
	defer p.mu.Unlock()
	if !strings.HasSuffix(file, "/mark") { // which would be most of them
		p.moments = append(p.moments, moment{"the sync of /" + file, p.disk.Cut(p.luck), len(p.promises)})
	}
	lies, _ := path.Match(p.lies, file)
	return !lies || p.lies == ""
}

// take takes a step, and cuts the power as soon as that has its answer.
func (p *poweredHub) take(step powerStep) (promise, *powertest.Image) {
	made := promise{step.name, step.take(p)}
	image := p.disk.Cut(nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.promises = append(p.promises, made)
	return made, image
}

// broken starts a hub on what a cut has left, and returns the promises that it does not keep.
func (p *poweredHub) broken(image *powertest.Image, promises ...promise) (failures []string) {
	s := newSite(p.t)
	defer func() { must(p.t, os.RemoveAll(s.Dir)) }()
	must(p.t, image.Save(s.path("disk")))
	linkData(s)
	_ = os.Remove(s.path("dxp-data/admin.json")) // it has the port of the hub that still runs
	if _, err := os.Stat(s.path("dxp-data/journal/mark")); err == nil {
		if out, err := s.dxp(append([]string{"check"}, p.keyed...)...).CombinedOutput(); err != nil {
			failures = append(failures, "dxp check finds damage: "+string(out))
		}
		s.sparseBallast("dxp-data")
	}
	flags := slices.Concat(p.keyed, []string{"--data", "disk/data", "--sftp", launch.FreeAddress()})
	started, err := s.Serve(s.context(), flags...)
	if err != nil {
		return append(failures, fmt.Sprint("it does not start: ", err))
	}
	defer started.Kill()
	for _, promise := range promises {
		if err := promise.kept(&hub{site: s, Hub: started, flags: flags}); err != nil {
			failures = append(failures, fmt.Sprintf("%s: %.500v", promise.name, err))
		}
	}
	return failures
}

// sparseBallast saves a start the writing of one.
func (s *site) sparseBallast(data string) {
	must(s.t, os.WriteFile(s.path(data+"/journal/ballast"), nil, 0o600))
	must(s.t, os.Truncate(s.path(data+"/journal/ballast"), 32<<20))
}

// For a long run: go test -tags peers ./test -run PowerCutAtAny -cuts 2000 -seed 2
func TestAPowerCutAtAnyAcknowledgementLosesNothing(t *testing.T) {
	for _, encrypted := range []bool{false, true} {
		t.Run(fmt.Sprint("encrypted=", encrypted), func(t *testing.T) {
			t.Parallel()
			p := startPoweredHub(t, encrypted)
			var atAnswers []moment
			for _, step := range powerSteps {
				if !encrypted || step.writesFiles {
					_, image := p.take(step)
					atAnswers = append(atAnswers, moment{step.name, image, len(atAnswers)})
				}
			}
			p.delay.Store(0)
			must(t, p.Stop())
			p.disk.OnSync(nil)
			p.mu.Lock()
			defer p.mu.Unlock()
			for _, m := range atAnswers {
				for _, failure := range p.broken(m.image, p.promises[m.promises]) {
					t.Errorf("after a cut at the answer to %q, %s", m.during, failure)
				}
			}
			p.luck.Shuffle(len(p.moments), func(i, j int) { p.moments[i], p.moments[j] = p.moments[j], p.moments[i] })
			for _, m := range append(p.moments[:min(*powerCuts/2, len(p.moments))], moment{"the time after the stop", p.disk.Cut(nil), len(p.promises)}) {
				for _, failure := range p.broken(m.image, p.promises[:m.promises]...) {
					t.Errorf("seed %d: after a cut during %s, %s", *seed, m.during, failure)
				}
			}
			t.Logf("%d answers, %d syncs", len(atAnswers), len(p.moments))
		})
	}
}

func TestAPowerCutShowsEverySyncThatIsLeftOut(t *testing.T) {
	t.Parallel()
	p := startPoweredHub(t, false)
	const blocks = "data/journal/jetstream/*/streams/journal/msgs"
	for _, c := range []struct{ lies, step, want string }{
		{"", "non-persistent", "has 0 messages"},
		{"data/blobs", "put", "missing"},
		{"data/partials/*.log", "tus piece", "Upload-Offset"},
		{blocks + "/*.blk", "rest", ""},
		{blocks, "new blocks", ""},
	} {
		p.mu.Lock()
		p.lies = c.lies
		p.mu.Unlock()
		steps := append(slices.Clone(powerSteps), nonPersistentStep)
		made, image := p.take(steps[slices.IndexFunc(steps, func(s powerStep) bool { return s.name == c.step })])
		if failures := p.broken(image, made); len(failures) == 0 {
			t.Errorf("%q loses nothing, although the syncs of %q do nothing", c.step, c.lies)
		} else {
			contains(t, fmt.Sprint(failures), c.want)
		}
	}
}
