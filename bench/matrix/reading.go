package matrix

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"dxp/bench/launch"
	"dxp/bench/rig"
)

// reading is a reader's sample, in a round's folder.
type reading struct {
	*rig.Round
	*reader
	input []byte
	want  rig.Totals
}

func (k *reader) prepare(r *rig.Round, size int) (g *reading, err error) {
	g = &reading{Round: r, reader: k}
	if g.input, g.want, err = k.sample(r.Random(), size); err != nil {
		return nil, err
	}
	format := fmt.Sprintf("{type: %s, %s fields: %s}", k.name, k.format, cmp.Or(k.fields, readingFields))
	if k.name == "catalogue" {
		format = "{extends: catalogue}"
	}
	return g, errors.Join(
		os.WriteFile(r.Path(readerInput), g.input, 0o600),
		os.WriteFile(r.Path("dxp.yaml"), []byte("formats: {readings: "+format+"}"), 0o600),
		os.Mkdir(r.Path("commands"), 0o700),
		os.WriteFile(r.Path("commands/pass"), []byte("#!/bin/sh\nexec cat\n"), 0o700))
}

func (g *reading) byDXP() *exec.Cmd {
	return g.Command(g.Ctx, "convert", readerInput, "--config", "dxp.yaml", "--format", "readings", "--to", "csv", "--strict", "--commands", "commands")
}

// pass times so many runs of a command at once, and checks what each prints.
func (g *reading) pass(command func() *exec.Cmd, runs int) (time.Duration, error) {
	var all errgroup.Group
	outputs, start := make([][]byte, runs), time.Now()
	for i := range outputs {
		all.Go(func() (err error) {
			outputs[i], err = launch.Output(command())
			return err
		})
	}
	err := all.Wait()
	took := time.Since(start)
	for i := 0; i < runs && err == nil; i++ {
		err = g.check(outputs[i])
	}
	return took, err
}

func (g *reading) check(output []byte) error {
	if g.verify != nil {
		return g.verify(g.input, output)
	}
	var got rig.Totals
	for line := range bytes.Lines(output) {
		if cells := bytes.Split(line, []byte(",")); len(cells) == 6 {
			if humidity, err := strconv.Atoi(string(cells[3])); err == nil { // or it is the header
				got.Rows, got.Humidity = got.Rows+1, got.Humidity+humidity
			}
		}
	}
	return got.Expect(g.want)
}
