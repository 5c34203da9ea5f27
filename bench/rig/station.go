package rig

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// StationDir is the folder of a station's files.
	StationDir      = "station"
	filesPerStation = 100
)

// LoadConfig loads station files into the database that %q names.
const LoadConfig = QueueConfig + `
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

// Station makes up files of readings, the same ones in every round, and keeps their totals.
type Station struct {
	Random      *rand.Rand
	rowsPerFile int
	files       int
	Totals
}

// Totals is what a table must add up to.
type Totals struct{ Rows, Humidity int }

// NewStation makes files of so many rows.
func NewStation(random rand.Source, rowsPerFile int) *Station {
	return &Station{Random: rand.New(random), rowsPerFile: rowsPerFile}
}

// Next returns the name and the text of one more file, whose keys no other file has.
func (s *Station) Next() (name string, text []byte) {
	site, turn := s.files/filesPerStation, s.files%filesPerStation
	s.files++
	text = []byte("station,time,temp,humidity,pressure,wind\n")
	for row := range s.rowsPerFile {
		at := time.Date(2026, 1, 1, turn*s.rowsPerFile+row, 0, 0, 0, time.UTC)
		humidity := 20 + s.Random.IntN(80)
		s.Rows++
		s.Humidity += humidity
		text = fmt.Appendf(text, "S%05d,%s,%.1f,%d,%.1f,%.1f\n",
			site, at.Format(time.RFC3339), s.Random.Float64()*50-15, humidity, 970+s.Random.Float64()*70, s.Random.Float64()*20)
	}
	return fmt.Sprintf("S%05d-%03d.csv", site, turn), text
}

// Fill writes more files into dir, and returns their names.
func (s *Station) Fill(dir string, files int) ([]string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	var names []string
	for range files {
		name, text := s.Next()
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

// RowsPerFile is the size of a usual file.
const RowsPerFile = 100

// BytesPerRow is about what a station's row takes.
const BytesPerRow = 46

// WithoutZone takes the Z from a station's times, of which LOAD DATA would warn in every row.
func WithoutZone(text []byte) []byte { return bytes.ReplaceAll(text, []byte("Z,"), []byte(",")) }

// LoadConfigInUTC loads times that name no zone.
func LoadConfigInUTC(db *Database) string {
	return strings.Replace(fmt.Sprintf(LoadConfig, db.URL), "{type: time}", "{type: time, zone: UTC}", 1)
}
