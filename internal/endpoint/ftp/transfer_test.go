package ftp_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"
)

func TestAFileIsSentFetchedAndAcknowledged(t *testing.T) {
	r := start(t)
	content := noise(700_000)
	for _, p := range []*peer{r.greeted().in("/send/in"), r.greeted().secure().in("/send/in")} {
		name := fmt.Sprint("a b ", p.protected)
		p.put("STOR "+name, content)
		p.awaitSize("/receive/in/"+name, len(content))
		equal(t, p.get("RETR /receive/in/"+name), content)
		p.do(350, "REST 699990")
		equal(t, p.get("RETR /receive/in/"+name), content[699_990:])
		p.do(350, "REST 700001")
		p.passiveAddress()
		p.do(554, "RETR /receive/in/"+name)
		p.do(250, "DELE /receive/in/"+name)
		equal(t, r.waiting(), 0)

		p.put("STOR empty", "")
		r.delivered("empty", "")
	}
}

func TestASCIIModeChangesNoByte(t *testing.T) {
	p := start(t).greeted().in("/home")
	const content = "\x01SMRO01\r\r\nBUFR\n\x00\r\n\xff\x1a\r"
	p.do(200, "TYPE A")
	p.put("STOR a", content)
	equal(t, p.do(213, "SIZE a"), fmt.Sprint(len(content)))
	equal(t, p.get("RETR a"), content)
	p.do(504, "TYPE E")
	p.do(504, "MODE B")
}

func TestAppendAndRestartKeepTheirOffsets(t *testing.T) {
	p := start(t).greeted().in("/home")
	for _, step := range []struct{ rest, verb, content, want string }{
		{"", "APPE", "0123", "0123"},
		{"", "APPE", "4567", "01234567"},
		{"2", "STOR", "ab", "01ab"},
		{"3", "APPE", "XYZ", "01aXYZ"},
		{"0", "APPE", "!", "01aXYZ!"},
		{"", "STOR", "new", "new"},
	} {
		if step.rest != "" {
			p.do(350, "REST "+step.rest)
		}
		p.put(step.verb+" a", step.content)
		equal(t, p.get("RETR a"), step.want)
	}
	p.do(501, "REST -1")
	p.do(350, "REST 4")
	p.passiveAddress()
	p.do(550, "STOR a")
	equal(t, p.get("RETR a"), "new")
}

func TestSTOUReplacesNothing(t *testing.T) {
	p := start(t).greeted().in("/home")
	for line, shape := range map[string]string{"STOU": `^\w+$`, "STOU a.csv": `^a-\w+\.csv$`, "STOU b.csv": `^b\.csv$`} {
		p.put("STOR a.csv", "old")
		data := dial(t, "127.0.0.1", p.passiveAddress())
		name := strings.TrimPrefix(p.do(150, line), "FILE: ")
		p.finish(data, "new")
		equal(t, regexp.MustCompile(shape).MatchString(name), true)
		equal(t, p.get("RETR "+name)+p.get("RETR a.csv"), "newold")
	}
}

func TestABORStopsADownloadAndOtherCommandsWait(t *testing.T) {
	p := start(t).greeted().in("/home")
	p.put("STOR big", noise(16<<20))
	data, _ := p.open("RETR big")
	_, err := data.Read(make([]byte, 1))
	must(t, err)
	p.do(200, "NOOP")
	contains(t, p.do(213, "STAT"), "so far")
	p.do(426, "ABOR")
	p.expect(226)
	if _, err := io.Copy(io.Discard, data); err == nil {
		t.Error("a part ended as a whole file does")
	}
	p.do(226, "ABOR")

	data, _ = p.open("STOR small")
	write(t, p.socket, "SIZE small\r\nQUIT\r\n")
	p.finish(data, "one")
	equal(t, p.expect(213), "3")
	p.expect(221)
}

func TestACutUploadIsNotSentUntilItIsResumed(t *testing.T) {
	content := noise(1_000_000)
	for name, cut := range map[string]func(p *peer, data *net.TCPConn){
		"both reset":  func(p *peer, data *net.TCPConn) { reset(data); reset(p.socket) },
		"data reset":  func(p *peer, data *net.TCPConn) { reset(data); p.expect(426) },
		"client gone": func(p *peer, data *net.TCPConn) { _, _ = p.socket.Close(), data.CloseWrite() },
		"abort, close": func(p *peer, data *net.TCPConn) {
			write(p.t, p.text.W, "ABOR\r\n")
			_, _ = p.text.W.Flush(), data.CloseWrite()
			p.expect(426)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			for _, p := range []*peer{r.greeted().in("/send/in"), r.greeted().secure().in("/send/in")} {
				name := fmt.Sprint(p.protected)
				data, socket := p.open("STOR " + name)
				write(t, data, content[:400_000])
				p.awaitMoved(400_000)
				cut(p, socket)

				again := r.greeted().in("/send/in")
				again.awaitSize(name, 400_000)
				again.put("STOR later", "a sign that the part has had time to settle")
				r.delivered("later", "a sign that the part has had time to settle")
				equal(t, r.waiting(), 0)
				again.put("APPE "+name, content[400_000:])
				r.delivered(name, content)
			}
		})
	}
}

func TestAnUploadThatEndsInsideATLSRecordIsCut(t *testing.T) {
	p := start(t).greeted().secure().in("/send/in")
	data, socket := p.open("STOR a")
	must(t, data.(*tls.Conn).Handshake())
	write(t, socket, "\x17\x03\x03\x01\x00half")
	must(t, socket.CloseWrite())
	p.expect(426)
	equal(t, p.waiting(), 0)
}

func TestOnlyAnEndThatTLSHasMarkedSparesTheSettleTime(t *testing.T) {
	r := start(t)
	r.greeted().login("patient").put("STOR /send/in/plain", "one")
	p := r.greeted().secure().login("patient")
	data, socket := p.open("STOR /send/in/unmarked")
	write(t, data, "two")
	must(t, socket.CloseWrite())
	p.expect(226)
	equal(t, r.waiting(), 0)
	p.put("STOR /send/in/marked", "three")
	equal(t, r.waiting(), 1)
	r.delivered("marked", "three")
}

func TestAScriptThatRenamesACutUploadSendsNothing(t *testing.T) {
	p := start(t).greeted().in("/send/in")
	data, socket := p.open("STOR x.csv.tmp")
	write(t, data, "half")
	p.awaitMoved(4)
	reset(socket)
	p.expect(426)
	p.do(350, "RNFR x.csv.tmp")
	p.do(0, "RNTO x.csv")
	p.put("STOR later", "one")
	p.delivered("later", "one")
	equal(t, p.waiting(), 0)
}

func TestAnUploadResumesAfterARestart(t *testing.T) {
	r := start(t)
	content, part := noise(5_000_000), 2_000_000
	for _, verb := range []string{"STOR", "APPE"} {
		p := r.greeted().secure().in("/send/in")
		data, _ := p.open("STOR " + verb)
		write(t, data, content[:part])
		p.awaitMoved(part)
		r.Restart(t)

		p = r.greeted().secure().in("/send/in")
		equal(t, p.do(213, "SIZE "+verb), fmt.Sprint(part))
		if verb == "STOR" {
			p.do(350, fmt.Sprint("REST ", part))
		}
		p.put(verb+" "+verb, content[part:])
		r.delivered(verb, content)
		equal(t, r.waiting(), 0)
	}
}

func TestATemporaryNameIsSentByItsRename(t *testing.T) {
	p := start(t).greeted().in("/send/in")
	for _, suffix := range []string{".filepart", ".part", ".tmp"} { // from the second on, the target exists
		p.put("STOR x.csv"+suffix, suffix)
		p.do(350, "RNFR x.csv"+suffix)
		p.do(250, "RNTO x.csv")
		p.delivered("x.csv", suffix)
		equal(t, p.waiting(), 0)
	}
}

func TestNamesAreInTheAccountsEncoding(t *testing.T) {
	r := start(t)
	const gbk, bracket = "\xc6\xf8\xce\xc2.csv", "\x81[" // 气温.csv, and 乕
	p := r.greeted()
	p.do(200, "OPTS UTF8 ON") // as ftp.exe does, whatever it goes on to send
	p.login("chinese").do(250, "CWD /send/in")
	p.put("STOR "+gbk, "one")
	r.delivered("气温.csv", "one")
	equal(t, p.get("NLST"), gbk+"\r\n")
	equal(t, p.get("RETR "+gbk), "one")
	p.put("STOR /home/"+bracket+".txt", "two")
	equal(t, p.get("NLST /home/"+bracket+"*"), "/home/"+bracket+".txt\r\n")

	p = r.greeted()
	contains(t, p.do(211, "FEAT"), "UTF8")
	p.do(200, "OPTS UTF8 ON")
	equal(t, p.login("chinese").get("NLST /send/in"), "/send/in/气温.csv\r\n")
}
