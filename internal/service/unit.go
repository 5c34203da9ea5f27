package service

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// unitMark starts each unit that Install has written, and packageMark that of a package.
const (
	unitMark    = "# Written by dxp service install. Put changes into a drop-in, with systemctl edit.\n"
	packageMark = "# Part of the package dxp. Put changes into a drop-in, with systemctl edit.\n"
)

const unitRules = `Restart=always
RestartSec=1
RestartPreventExitStatus=2
TimeoutStopSec=60
KillMode=mixed
LimitNOFILE=65536
UMask=0027
NoNewPrivileges=yes
ProtectSystem=full
PrivateDevices=yes
ProtectKernelTunables=yes
ProtectKernelModules=yes
ProtectKernelLogs=yes
ProtectControlGroups=yes
ProtectClock=yes
ProtectHostname=yes
RestrictAddressFamilies=AF_INET AF_INET6 AF_UNIX AF_NETLINK
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM
`

// Unit returns a service's systemd unit.
func Unit(s Spec) (string, error) {
	if err := checkForUnit(s); err != nil {
		return "", err
	}
	var unit strings.Builder
	line := func(name, value string) { unit.WriteString(name + "=" + strings.ReplaceAll(value, "%", "%%") + "\n") }
	mark, rules := unitMark, unitRules
	if s.Packaged {
		mark, rules = packageMark, unitRules+"ProtectHome=yes\nProtectProc=invisible\n"
	}
	unit.WriteString(mark + "[Unit]\n")
	line("Description", s.Description)
	line("After", "network-online.target remote-fs.target")
	line("Wants", "network-online.target")
	line("StartLimitIntervalSec", "0")

	unit.WriteString("\n[Service]\n")
	words := []string{quote(s.Program)}
	for _, arg := range s.Args {
		words = append(words, quote(strings.ReplaceAll(arg, "$", "$$")))
	}
	line("ExecStart", strings.Join(words, " "))
	line("WorkingDirectory", s.Dir)
	line("User", s.User)
	line("SyslogIdentifier", s.Name)
	if s.EnvFile != "" {
		line("EnvironmentFile", s.EnvFile)
	}
	unit.WriteString(rules)
	for _, dir := range s.Writes {
		if under(dir, "/usr", "/etc", "/boot") { // all else stays writable
			line("ReadWritePaths", quote("-"+dir))
		}
	}
	inTemporary := func(name string) bool { return under(name, "/tmp", "/var/tmp") }
	if !slices.ContainsFunc(slices.Concat(s.Writes, s.Args, []string{s.Dir, s.Program}), inTemporary) {
		line("PrivateTmp", "yes")
	}
	var capabilities []string
	if s.Listens {
		capabilities = append(capabilities, "CAP_NET_BIND_SERVICE")
		line("AmbientCapabilities", capabilities[0])
	}
	if s.User == "root" || s.User == "0" { // which is chosen in order to reach other users' files
		capabilities = append(capabilities, "CAP_DAC_OVERRIDE", "CAP_FOWNER")
	}
	line("CapabilityBoundingSet", strings.Join(capabilities, " "))
	unit.WriteString("\n[Install]\nWantedBy=multi-user.target\n")
	return unit.String(), nil
}

func under(name string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(path.Clean(name)+"/", dir+"/") })
}

// checkForUnit refuses what systemd has no notation for.
func checkForUnit(s Spec) error {
	for _, text := range slices.Concat([]string{s.Program, s.Dir, s.User, s.EnvFile, s.Description}, s.Writes) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) || strings.TrimSpace(text) != text || strings.HasSuffix(text, `\`) {
			return fmt.Errorf("a systemd unit cannot hold %q: use a name without control characters, and with no space or backslash at its end", text)
		}
	}
	if strings.ContainsAny(s.Program, `"'\`) {
		return fmt.Errorf("systemd runs no program with quotes or backslashes in its path, as in %q: move it to /usr/local/bin", s.Program)
	}
	if strings.ContainsAny(s.EnvFile, `*?[\`) {
		return fmt.Errorf("systemd would read %q as a pattern: rename the file", s.EnvFile)
	}
	return CheckName(s.Name)
}

// quote makes text one word of a unit's line.
func quote(text string) string {
	var word strings.Builder
	valid := utf8.ValidString(text)
	for _, b := range []byte(text) {
		switch {
		case b == '"' || b == '\\':
			word.Write([]byte{'\\', b})
		case b < ' ' || b == 0x7f || b > 0x7f && !valid:
			_, _ = fmt.Fprintf(&word, `\x%02x`, b)
		default:
			word.WriteByte(b)
		}
	}
	return `"` + word.String() + `"`
}
