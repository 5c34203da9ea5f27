package config

import "dxp/internal/schedule"

const defaultCopies = 7

// Backup says that the node backs itself up into a folder, on a schedule.
type Backup struct {
	Path     string `yaml:"path"` // absolute once parsed
	Schedule string `yaml:"schedule"`
	Zone     string `yaml:"zone"`
	Copies   *int   `yaml:"copies"`
}

// Kept returns how many of the newest backups stay.
func (b Backup) Kept() int {
	if b.Copies == nil {
		return defaultCopies
	}
	return *b.Copies
}

func (c checker) backup(at path, b Backup) {
	if c.required(at, "path", b.Path) {
		c.outputFolder(at.to("path"), b.Path)
	}
	if _, err := schedule.Zone(b.Zone); err != nil {
		c.at(at.to("zone"), "%v", err)
	} else if c.required(at, "schedule", b.Schedule) {
		if _, err := schedule.Parse(b.Schedule, b.Zone); err != nil {
			c.at(at.to("schedule"), "%v", err)
		}
	}
	if b.Kept() < 1 {
		c.at(at.to("copies"), "at least one backup must stay")
	}
}
