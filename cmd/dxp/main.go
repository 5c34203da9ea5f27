// Command dxp moves messages and files, and loads them into SQL tables.
//
// Multipath TCP would make each listener dearer, and FTP opens one for every file.
//
//go:debug multipathtcp=0
package main

import (
	"os"
	_ "time/tzdata" // station computers often lack a zone database

	"dxp/internal/cli"
)

func main() { os.Exit(cli.Main()) }
