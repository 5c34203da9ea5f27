// Command bench measures dxp beside its peers, all as real processes on loopback, and prints
// Markdown tables. It runs on Linux, and starts its peers with scripts/peers.
//
//	go run ./bench [-rounds N] [-scale F] [-seed N] [-dir DIR] [SCENARIO...]
//	go run ./bench matrix [-features LIST] [-interfaces LIST] [-sizes LIST] [-clients LIST] [-depths LIST] [-full]
//
// A scenario is one file here that returns a [scenario], and one line in [scenarios]. Package matrix
// measures every feature through every interface. Both stand on package rig, which has the servers,
// the clients and the inputs.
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
	"strconv"
	"strings"
	"syscall"
	"time"

	"dxp/bench/matrix"
	"dxp/bench/rig"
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
	run  func(*rig.Round) ([]figure, error)
}

// scale shrinks the jobs.
type scale float64

func (s scale) of(full int) int { return max(1, int(float64(full)*float64(s))) }

func (s scale) time(full time.Duration) time.Duration {
	return time.Duration(float64(full) * float64(s))
}

// warmUp is how long a job is repeated on a server that does not compile.
const warmUp = 5 * time.Second

func scenarios(s scale) []scenario {
	return append([]scenario{
		filesScenario(s, rig.SQLite),
		filesScenario(s, rig.Postgres),
		largeScenario(s, rig.Postgres, false),
		largeScenario(s, rig.Postgres, true),
		largeScenario(s, rig.MariaDB, false),
		largeScenario(s, rig.MariaDB, true),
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
		growthScenario(s),
	}, slices.Concat(transferScenarios(s), siteScenarios(s))...)
}

type options struct {
	rounds  int
	scale   float64
	dir     string
	only    string
	seed    uint64
	program string
}

// registerLab adds the flags that the scenarios and the matrix share.
func (o *options) registerLab(flags *flag.FlagSet) {
	flags.StringVar(&o.dir, "dir", o.dir, "a folder on the disk to measure, which every user can enter")
	flags.StringVar(&o.program, "dxp", o.program, "the program to measure, in place of a build of this tree")
	flags.Uint64Var(&o.seed, "seed", o.seed, "from which every input is made")
}

func main() {
	log.SetFlags(0)
	o := options{dir: os.TempDir(), seed: 1}
	o.registerLab(flag.CommandLine)
	flag.IntVar(&o.rounds, "rounds", 3, "times that each contender does each job")
	flag.Float64Var(&o.scale, "scale", 1, "size of the jobs; 0.001 only shows that they work")
	flag.StringVar(&o.only, "only", "", "run only the contenders whose name holds this text")
	flag.Usage = func() {
		log.Print("Usage: go run ./bench [flags] [SCENARIO...]\n       go run ./bench matrix [flags], which has a -help of its own\n\nScenarios (the default is all):")
		for _, s := range scenarios(1) {
			log.Printf("  %-15s %s", s.name, s.job)
		}
		log.Print("\nFlags:")
		flag.PrintDefaults()
	}
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	chosen, err := choose(flag.Args(), o)
	switch {
	case flag.Arg(0) == "matrix":
		err = matrixCommand(ctx, flag.Args()[1:], o)
	case err != nil:
		log.Printf("bench: %v\n\n", err)
		flag.Usage()
		os.Exit(2)
	default:
		err = inLab(ctx, o, func(l *rig.Lab) error { return runScenarios(ctx, os.Stdout, l, chosen, o) })
	}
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

// inLab builds dxp, does a job, and clears the lab away.
func inLab(ctx context.Context, o options, job func(*rig.Lab) error) error {
	l, err := rig.NewLab(ctx, o.dir, o.program, o.seed)
	if err != nil {
		return err
	}
	return errors.Join(job(l), l.Close())
}

// runScenarios prints each scenario's table as soon as it has one. A failure does not stop the other scenarios.
func runScenarios(ctx context.Context, out io.Writer, l *rig.Lab, chosen []scenario, o options) (err error) {
	if _, err := fmt.Fprintln(out, preamble(o)); err != nil {
		return err
	}
	for _, s := range chosen {
		results, failure := measure(ctx, l, s, o.rounds)
		if failure == nil {
			_, failure = fmt.Fprintln(out, table(s, results))
		}
		if err = errors.Join(err, failure); ctx.Err() != nil {
			break
		}
	}
	return err
}

// matrixCommand is `bench matrix`.
func matrixCommand(ctx context.Context, args []string, o options) error {
	a, flags := matrix.DefaultAxes(), flag.NewFlagSet("go run ./bench matrix", flag.ExitOnError)
	a.Register(flags)
	o.registerLab(flags)
	_ = flags.Parse(args) // it exits at a mistake
	if flags.NArg() > 0 {
		return fmt.Errorf("matrix takes only flags, and not %s", strconv.Quote(flags.Arg(0)))
	}
	return inLab(ctx, o, func(l *rig.Lab) error { return matrix.Run(ctx, os.Stdout, l, a) })
}

// measure returns the figures of each contender in each round. Contenders take turns, so that a
// slow spell of the machine falls on all of them.
func measure(ctx context.Context, l *rig.Lab, s scenario, rounds int) ([][][]figure, error) {
	results := make([][][]figure, len(s.contenders))
	for number := 1; number <= rounds; number++ {
		for i, c := range s.contenders {
			figures, err := rig.Play(ctx, l, rig.RoundLimit, c.run)
			if err != nil {
				return nil, fmt.Errorf("%s, %s: %w", s.name, c.name, err)
			}
			log.Printf("%s, round %d, %s: %v", s.name, number, c.name, figures)
			results[i] = append(results[i], figures)
		}
	}
	return results, nil
}
