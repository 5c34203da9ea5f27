// Command bench measures dxp beside its peers, all as real processes on loopback, and prints
// Markdown tables. It runs on Linux, and starts its peers with scripts/peers.
//
//	go run ./bench [-rounds N] [-scale F] [-dir DIR] [SCENARIO...]
//
// A scenario is one file that returns a [scenario], and one line in [scenarios]. A message broker
// is one file that implements [queue], and one line in each scenario that it enters.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

// scenario is one job, done by each of its contenders in turn.
type scenario struct {
	name       string
	job        string
	contenders []contender // the first is dxp, and the ratios are against it
}

// contender does a scenario's job once, checks the outcome, and returns the same figures as its rivals.
type contender struct {
	name string
	run  func(*round) ([]figure, error)
}

// scale shrinks the jobs.
type scale float64

func (s scale) of(full int) int { return max(1, int(float64(full)*float64(s))) }

func scenarios(s scale) []scenario {
	return append([]scenario{
		filesScenario(s, sqlite),
		filesScenario(s, postgres),
		largeScenario(s, postgres, false),
		largeScenario(s, postgres, true),
		largeScenario(s, mariadb, false),
		largeScenario(s, mariadb, true),
		hugeScenario(s),
		messagesScenario(s),
		blockingScenario(s),
		latencyScenario(s),
		restScenario(s),
		callsScenario(s),
		amqpScenario(s),
		amqpBlockingScenario(s),
		amqpFanOutScenario(s),
		connectionsScenario(s),
		selectorScenario(s),
		sftpUpScenario(s),
		sftpDownScenario(s),
		sftpSmallScenario(s),
		ftpUpScenario(s),
		ftpDownScenario(s),
		ftpSmallScenario(s),
		idleScenario(s),
		agentScenario(s),
		backlogScenario(s),
		clusterScenario(s),
		takeoverScenario(s),
		portalScenario(s),
		traceCostScenario(s),
		traceQueriesScenario(s),
	}, slices.Concat(transferScenarios(s), siteScenarios(s))...)
}

type options struct {
	rounds int
	scale  float64
	dir    string
	only   string
}

func main() {
	log.SetFlags(0)
	var o options
	flag.IntVar(&o.rounds, "rounds", 3, "times that each contender does each job")
	flag.Float64Var(&o.scale, "scale", 1, "size of the jobs; 0.001 only shows that they work")
	flag.StringVar(&o.dir, "dir", os.TempDir(), "a folder on the disk to measure, which every user can enter")
	flag.StringVar(&o.only, "only", "", "run only the contenders whose name holds this text")
	flag.Usage = func() {
		log.Print("Usage: go run ./bench [flags] [SCENARIO...]\n\nScenarios (the default is all):")
		for _, s := range scenarios(1) {
			log.Printf("  %-15s %s", s.name, s.job)
		}
		log.Print("\nFlags:")
		flag.PrintDefaults()
	}
	flag.Parse()
	chosen, err := choose(flag.Args(), o)
	if err != nil {
		log.Printf("bench: %v\n\n", err)
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, os.Stdout, chosen, o)
	stop()
	if err != nil {
		log.Fatalln("bench:", err)
	}
}

func choose(names []string, o options) ([]scenario, error) {
	if o.rounds < 1 || !(o.scale > 0) {
		return nil, errors.New("-rounds and -scale must be above zero")
	}
	chosen := scenarios(scale(o.scale))
	for _, name := range names {
		if !slices.ContainsFunc(chosen, func(s scenario) bool { return s.name == name }) {
			return nil, fmt.Errorf("there is no scenario %q", name)
		}
	}
	for i := range chosen {
		chosen[i].contenders = slices.DeleteFunc(chosen[i].contenders, func(c contender) bool { return !strings.Contains(c.name, o.only) })
	}
	chosen = slices.DeleteFunc(chosen, func(s scenario) bool {
		return len(s.contenders) == 0 || (len(names) > 0 && !slices.Contains(names, s.name))
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no contender's name holds %q", o.only)
	}
	return chosen, nil
}

// run prints each scenario's table as soon as it has one. A failure does not stop the other scenarios.
func run(ctx context.Context, out io.Writer, chosen []scenario, o options) (err error) {
	l, err := newLab(ctx, o.dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(l.dir)) }()
	if _, err := fmt.Fprintln(out, preamble(o)); err != nil {
		return err
	}
	for _, s := range chosen {
		results, failure := l.measure(ctx, s, o.rounds)
		if failure == nil {
			_, failure = fmt.Fprintln(out, table(s, results))
		}
		if err = errors.Join(err, failure); ctx.Err() != nil {
			break
		}
	}
	return err
}
