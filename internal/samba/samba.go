// Package samba writes the definitions by which Samba shares the folders of a node's apps.
package samba

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"dxp/internal/config"
)

// maxShareName is Windows' limit, in characters.
const maxShareName = 80

// Shares returns a part of smb.conf with a share for each folder that has an app. Files are handled
// as the user owner, if that is given.
//
// Samba's syntax has no escapes, so what it would read as more than text is refused.
func Shares(folders map[string]config.Folder, owner string) (string, error) {
	if err := checkUser(owner); err != nil {
		return "", fmt.Errorf("the owner: %w", err)
	}
	var text strings.Builder
	text.WriteString("# Written by dxp shares. Change the node's configuration, and write this again.\n")
	taken := map[string]bool{"global": true, "globals": true, "homes": true, "printers": true, "ipc$": true, "print$": true, "admin$": true}
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		folder, folded := folders[name], strings.ToLower(strings.ReplaceAll(name, " ", ""))
		if folder.App == "" {
			continue
		}
		err := cmp.Or(check(name, `[]<>|?/\+=;:",*`), checkUser(folder.App), check(folder.Path, `"\`))
		if taken[folded] {
			err = fmt.Errorf("%q is reserved, or differs from another name only by case or spaces", name)
		} else if utf8.RuneCountInString(name) > maxShareName {
			err = fmt.Errorf("a share's name is limited to %d characters", maxShareName)
		}
		if err != nil {
			return "", fmt.Errorf("folder %q cannot be shared: %w; choose another name", name, err)
		}
		taken[folded] = true
		writeShare(&text, name, folder, owner)
	}
	return text.String(), nil
}

func writeShare(text *strings.Builder, name string, folder config.Folder, owner string) {
	fmt.Fprintf(text, "\n[%s]\n", name)
	set := func(key, value string) { fmt.Fprintf(text, "\t%s = %s\n", key, value) }
	set("path", folder.Path)
	set("valid users", `"`+folder.App+`"`)
	if owner != "" {
		set("force user", owner)
	}
	set("guest ok", "no")
	set("read only", "no")
	set("access based share enum", "yes")
	set("follow symlinks", "no")
	// A client that caches its writes makes an unfinished file look settled.
	set("oplocks", "no")
	set("level2 oplocks", "no")
	if folder.From != "" { // a reader sees no file before it is whole
		set("veto files", "/.dxp-*.part/")
	}
}

// checkUser also refuses what would make the name a group's, or several names.
func checkUser(name string) error {
	if strings.IndexAny(name, "@+&") == 0 {
		return fmt.Errorf("to Samba, %q is a group", name)
	}
	return check(name, `"\,;`)
}

func check(text, special string) error {
	if i := strings.IndexFunc(text, func(r rune) bool { return r == '%' || unicode.IsControl(r) || strings.ContainsRune(special, r) }); i >= 0 {
		r, _ := utf8.DecodeRuneInString(text[i:])
		return fmt.Errorf("to Samba, the %q in %q is not text", r, text)
	}
	if strings.Contains(text, "  ") || strings.Trim(text, " ") != text {
		return fmt.Errorf("to Samba, %q would have fewer spaces", text)
	}
	return nil
}
