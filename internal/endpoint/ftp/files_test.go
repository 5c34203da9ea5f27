package ftp_test

import (
	"strings"
	"testing"
)

func TestFolderCommandsHaveTheirOldNamesToo(t *testing.T) {
	p := start(t).greeted().in("/home")
	for _, v := range [][5]string{{"MKD", "CWD", "PWD", "CDUP", "RMD"}, {"XMKD", "XCWD", "XPWD", "XCUP", "XRMD"}} {
		contains(t, p.do(257, v[0]+` a "b"`), `"/home/a ""b"""`)
		p.do(550, v[0]+` a "b"`)
		p.do(250, v[1]+` a "b"`)
		contains(t, p.do(257, v[2]), `"/home/a ""b"""`)
		p.do(250, v[3])
		p.do(550, `SIZE a "b"`)
		p.do(250, v[4]+` a "b"`)
		p.do(550, v[1]+` a "b"`)
	}
	p.do(503, "RNTO a")
	p.do(550, "RNFR a")
	p.do(501, "DELE")
	p.do(502, "SMNT /")
	contains(t, p.do(214, "HELP"), "XPWD")
	p.do(200, "LANG en-GB")
	p.do(504, "LANG fr")
}

func TestTimesAndModesCanBeSet(t *testing.T) {
	p := start(t).greeted().in("/send/in")
	p.put("STOR a b", "one")
	for line, code := range map[string]int{
		"MFMT 20200102030405 a b":                                         213,
		"MDTM 20210102030405 a b":                                         213,
		"SITE UTIME 20220102030405 a b":                                   200,
		"SITE UTIME a b 20230102030405 20230102030405 20230102030405 UTC": 200,
	} {
		p.do(code, line)
		contains(t, line, p.do(213, "MDTM a b"))
	}
	p.do(501, "MFMT 20200231000000 a b")
	p.do(200, "SITE CHMOD 644 a b")
	p.do(550, "SITE CHMOD 644 c")
	p.delivered("a b", "one")
	equal(t, p.waiting(), 0)
}

func TestListings(t *testing.T) {
	p := start(t).greeted().in("/home")
	p.do(257, "MKD d")
	for name, year := range map[string]string{"d/a.csv": "2020", "d/b.csv": "2022", "d/c.txt": "2021", "-x": "2020"} {
		p.put("STOR "+name, "12345")
		p.do(213, "MFMT "+year+"0102030405 "+name)
	}
	for line, want := range map[string]string{
		"NLST":            "-x d",
		"NLST -a":         "-x d",
		"NLST -x":         "-x",
		"NLST d":          "d/a.csv d/b.csv d/c.txt",
		"NLST -d d":       "d",
		"NLST -t d/":      "d/b.csv d/c.txt d/a.csv",
		"NLST -t -r d":    "d/a.csv d/c.txt d/b.csv",
		"NLST d/*.csv":    "d/a.csv d/b.csv",
		"NLST d/[bc].???": "d/b.csv d/c.txt",
		"NLST d/*.xml":    "",
	} {
		equal(t, line+": "+strings.Join(strings.Fields(p.get(line)), " "), line+": "+want)
	}
	const long = " 1 dxp dxp            5 Jan  2  2020 a.csv"
	contains(t, p.get("LIST -la d"), "-rw", long+"\r\n")
	contains(t, p.get("NLST -l d/a.csv"), long)
	contains(t, p.do(213, "STAT d/a*"), long)
	contains(t, p.get("LIST"), "\r\ndrwx")
	contains(t, p.do(211, "STAT"), "station")
	p.do(550, "LIST missing")

	contains(t, p.get("MLSD"), "type=file;size=5;modify=20200102030405;perm=radfw;", "; -x\r\ntype=dir;modify=")
	p.do(501, "MLSD d/a.csv")
	equal(t, p.do(200, "OPTS MLST Size;type;other;"), "MLST OPTS type;size;")
	contains(t, p.do(211, "FEAT"), "MLST type*;size*;modify;")
	contains(t, p.do(250, "MLST d/a.csv"), "\n type=file;size=5; /home/d/a.csv\n")
}
