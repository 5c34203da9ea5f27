package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

const (
	stationDir      = "station"
	filesPerStation = 100
)

// loadConfig loads station files into the database that %q names.
const loadConfig = queueConfig + `
databases: {main: %q}
formats:
  readings:
    type: csv
    fields:
      station: {}
      time: {type: time}
      temp: {type: float}
      humidity: {type: int}
      pressure: {type: float}
      wind: {type: float}
loads:
  work: {queue: work, format: readings, database: main, table: observations, key: [station, time]}
`

// station makes up files of readings, the same ones in every round, and keeps their totals.
type station struct {
	random      *rand.Rand
	rowsPerFile int
	files       int
	totals
}

// totals is what a table must add up to.
type totals struct{ rows, humidity int }

func newStation(random rand.Source, rowsPerFile int) *station {
	return &station{random: rand.New(random), rowsPerFile: rowsPerFile}
}

// next returns the name and the text of one more file, whose keys no other file has.
func (s *station) next() (name string, text []byte) {
	site, turn := s.files/filesPerStation, s.files%filesPerStation
	s.files++
	text = []byte("station,time,temp,humidity,pressure,wind\n")
	for row := range s.rowsPerFile {
		at := time.Date(2026, 1, 1, turn*s.rowsPerFile+row, 0, 0, 0, time.UTC)
		humidity := 20 + s.random.IntN(80)
		s.rows++
		s.humidity += humidity
		text = fmt.Appendf(text, "S%05d,%s,%.1f,%d,%.1f,%.1f\n",
			site, at.Format(time.RFC3339), s.random.Float64()*50-15, humidity, 970+s.random.Float64()*70, s.random.Float64()*20)
	}
	return fmt.Sprintf("S%05d-%03d.csv", site, turn), text
}

// fill writes more files into dir, and returns their names.
func (s *station) fill(dir string, files int) ([]string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	var names []string
	for range files {
		name, text := s.next()
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}
