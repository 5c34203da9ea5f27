//go:build peers

package main

import (
	"flag"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"dxp/bench/matrix"
	"dxp/bench/rig"
)

// Every job of dxp still runs, and its counts add up. They mostly wait, so several run at once.
func TestDXPFinishesEveryJob(t *testing.T) {
	o := options{rounds: 1, scale: 0.002, dir: os.TempDir(), only: "dxp", seed: 7}
	chosen, err := choose(nil, o)
	if err != nil || len(chosen) != len(scenarios(1)) {
		t.Fatalf("%d scenarios, %v", len(chosen), err)
	}
	err = inLab(t.Context(), o, func(l *rig.Lab) error {
		var all errgroup.Group
		all.SetLimit(4)
		check := func(name string, job func(out *strings.Builder) error, want string) {
			all.Go(func() error {
				var out strings.Builder
				if err := job(&out); err != nil || !strings.Contains(out.String(), want) {
					t.Errorf("%s: %v, and there should be %q in:\n%s", name, err, want, &out)
				}
				return nil
			})
		}
		cells := func(args, want string) {
			a, flags := matrix.DefaultAxes(), flag.NewFlagSet("matrix", flag.PanicOnError)
			a.Register(flags)
			_ = flags.Parse(strings.Fields("-sizes 1KiB -clients 1 -depths 0 -box 1ms -peers=false " + args))
			check("matrix "+args, func(out *strings.Builder) error { return matrix.Run(t.Context(), out, l, a) }, want)
		}
		cells("", "| catalogue |")
		cells("-features topic,selector,file -sizes 300kB -clients 2 -depths 20", "| file |")
		cells("-features file,sqlite -interfaces cli,ftp,sftp -peers", " vsftpd |")
		for _, s := range chosen {
			check(s.name, func(out *strings.Builder) error { return runScenarios(t.Context(), out, l, []scenario{s}, o) }, "### "+s.name)
		}
		return all.Wait()
	})
	if err != nil {
		t.Error(err)
	}
}
