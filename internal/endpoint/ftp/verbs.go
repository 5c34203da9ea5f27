package ftp

import (
	"maps"
	"slices"
	"strings"
)

// verb is a command, and what must be there before it is obeyed.
type verb struct {
	obey  func(c *connection, argument string) reply
	needs need
}

type need int

const (
	nothing need = 0
	login   need = 1 << iota
	argument
)

var verbs map[string]verb

// The table is filled here because HELP reads it.
func init() {
	verbs = map[string]verb{
		"AUTH": {(*connection).auth, argument},
		"PBSZ": {(*connection).pbsz, argument},
		"PROT": {(*connection).prot, argument},
		"CCC":  {always(534, "the control connection keeps its TLS"), nothing},
		"USER": {(*connection).name, argument},
		"PASS": {(*connection).password, nothing},
		"ACCT": {always(202, "no account is needed"), nothing},
		"REIN": {(*connection).logOut, nothing},
		"QUIT": {func(c *connection, _ string) reply { return c.leave(say(221, "goodbye")) }, nothing},

		"FEAT": {(*connection).features, nothing},
		"OPTS": {(*connection).option, argument},
		"LANG": {language, nothing},
		"HELP": {help, nothing},
		"NOOP": {always(200, "here"), nothing},
		"CLNT": {always(200, "noted"), nothing},
		"SYST": {always(215, "UNIX Type: L8"), nothing}, // these words make Unix clients choose binary
		"STAT": {(*connection).status, login},

		// Bytes are never changed, as a client in ASCII mode may be sending a binary file unawares.
		"TYPE": {oneOf("A", "A N", "I", "L 8"), login | argument},
		"MODE": {oneOf("S"), login | argument},
		"STRU": {oneOf("F"), login | argument},
		"ALLO": {always(202, "no space needs to be set aside"), login},

		"PASV": {(*connection).pasv, login},
		"EPSV": {(*connection).epsv, login},
		"PORT": {(*connection).port, login | argument},
		"EPRT": {(*connection).eprt, login | argument},
		"REST": {(*connection).restart, login | argument},
		"RETR": {(*connection).retrieve, login | argument},
		"STOR": {(*connection).store, login | argument},
		"APPE": {(*connection).appendTo, login | argument},
		"STOU": {(*connection).storeUnique, login},
		"ABOR": {(*connection).abort, login},

		"LIST": {(*connection).list, login},
		"NLST": {(*connection).nameList, login},
		"MLSD": {(*connection).mlsd, login},
		"MLST": {(*connection).mlst, login},

		"PWD":  {(*connection).printFolder, login},
		"CWD":  {(*connection).changeFolder, login | argument},
		"CDUP": {func(c *connection, _ string) reply { return c.changeFolder("..") }, login},
		"MKD":  {(*connection).makeFolder, login | argument},
		"RMD":  {(*connection).removeFolder, login | argument},
		"DELE": {(*connection).remove, login | argument},
		"RNFR": {(*connection).renameFrom, login | argument},
		"RNTO": {(*connection).renameTo, login | argument},
		"SIZE": {(*connection).size, login | argument},
		"MDTM": {(*connection).mdtm, login | argument},
		"MFMT": {(*connection).mfmt, login | argument},
		"SITE": {(*connection).site, login | argument},
	}
	// RFC 775's names, which the ftp.exe of Windows still sends.
	for old, current := range map[string]string{"XPWD": "PWD", "XCWD": "CWD", "XCUP": "CDUP", "XMKD": "MKD", "XRMD": "RMD"} {
		verbs[old] = verbs[current]
	}
}

func always(code int, text string) func(*connection, string) reply {
	return func(*connection, string) reply { return reply{code: code, text: text} }
}

// oneOf is a setting whose values all come to the same.
func oneOf(values ...string) func(*connection, string) reply {
	return func(_ *connection, value string) reply {
		if !slices.Contains(values, keyword(value)) {
			return say(504, "use %s", strings.Join(values, " or "))
		}
		return say(200, "set; files move unchanged")
	}
}

func keyword(text string) string { return strings.ToUpper(strings.TrimSpace(text)) }

func help(*connection, string) reply {
	r := say(214, "the commands are")
	for names := range slices.Chunk(slices.Sorted(maps.Keys(verbs)), 12) {
		r.lines = append(r.lines, strings.Join(names, " "))
	}
	return r
}

func language(_ *connection, tag string) reply {
	if primary, _, _ := strings.Cut(keyword(tag), "-"); primary != "" && primary != "EN" {
		return say(504, "replies are in English only")
	}
	return say(200, "replies are in English")
}

func (c *connection) features(string) reply {
	c.knowsFeatures = true
	return reply{code: 211, text: "the features are", lines: []string{
		"AUTH TLS", "EPRT", "EPSV", "LANG EN*", "MDTM", "MFMT", "MLST " + c.offeredFacts(), "PASV", "PBSZ", "PROT",
		"REST STREAM", "SITE CHMOD", "SITE UTIME", "SIZE", "TVFS", "UTF8",
	}}
}

func (c *connection) option(setting string) reply {
	switch name, value, _ := strings.Cut(keyword(setting), " "); {
	case name == "MLST":
		return c.chooseFacts(value)
	case (name == "UTF8" || name == "UTF-8") && value != "OFF":
		// A client that asks blindly, as ftp.exe does on connecting, may go on in its code page.
		// So it is left with its account's encoding.
		c.wantsUTF8 = c.knowsFeatures || c.view != nil
		c.followEncoding()
		return say(200, "UTF8 is on")
	case name == "UTF8" && (c.view == nil || !c.view.UTF8()):
		c.wantsUTF8 = false
		return say(200, "names are in the account's encoding")
	}
	return say(501, "the options are UTF8 ON and MLST")
}

func (c *connection) followEncoding() {
	if c.wantsUTF8 && c.view != nil && !c.view.UTF8() {
		c.view.UseUTF8()
		c.folder = c.view.Start() // its name was in the other encoding
	}
}
