package test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dxp/client"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/nettest"
	"dxp/internal/nodetest"
	"dxp/message"
	"dxp/seal"
)

const sealedConfig = `
gateways: {east: {}, west: {}}
queues:
  reports: {home: west, signed: true}
  open: {home: west}
  nobody: {}
  central: {signed: true}
topics: {news: {signed: true}}
subscriptions: {digest: {topic: news, home: west}}
apps:
  station: {gateways: [east], send: [reports, open, nobody, central, topic/news, type/ask], public_keys: [STATION]}
  archive: {gateways: [west], receive: [reports, open, digest, type/ask], public_keys: [ARCHIVE]}
  keyless: {receive: [open, central]}
  stranger: {}
`

// sealedStar is a station behind one gateway, and an archive behind another. Each has its profile
// and its keys in the site.
type sealedStar struct {
	*site
	hub        *nodetest.Node
	east, west *nodetest.Gateway
	keys       map[string]*seal.Keys
}

func startSealedStar(t *testing.T) *sealedStar {
	s := &sealedStar{site: newSite(t), keys: map[string]*seal.Keys{"station": {}, "archive": {}}}
	for app, keys := range s.keys {
		_, err := keys.Generate()
		must(t, err)
		must(t, keys.Save(s.path(app+".keys")))
	}
	s.hub = nodetest.Start(t, s.config(), nodetest.With("amqp", "stomp"))
	s.east, s.west = s.hub.StartGateway(t, "east", s.hub, nettest.Link{}), s.hub.StartGateway(t, "west", s.hub, nettest.Link{})
	s.write("station.json", string(s.east.Profile(t, "station").JSON()))
	s.write("archive.json", string(s.west.Profile(t, "archive").JSON()))
	return s
}

// config registers each app's newest key.
func (s *sealedStar) config() string {
	text := sealedConfig
	for app, keys := range s.keys {
		text = strings.Replace(text, strings.ToUpper(app), keys.Public()[len(keys.Public())-1].String(), 1)
	}
	return text
}

func (s *sealedStar) apply(text string) error {
	_, err := s.hub.Exchange.System().Apply(s.context(), config.Source{Path: s.path("dxp.yaml"), Text: []byte(text)}, exchange.ApplyOptions{Prune: true})
	return err
}

func (s *sealedStar) as(app string, args ...string) command {
	return s.dxp(append(args, "--profile", app+".json")...).env("XDG_CACHE_HOME=" + s.path("cache"))
}

func (s *sealedStar) dial(app string, sealing client.Sealing) *client.Client {
	profile, err := client.LoadProfile(s.path(app + ".json"))
	must(s.t, err)
	c := nodetest.Dial(s.t, profile)
	sealing.Keys, sealing.Spool = s.keys[app], s.path("spool")
	must(s.t, c.Seal(sealing))
	return c
}

// onNodes reports whether any node has text in its data folder.
func (s *sealedStar) onNodes(text string) (found bool) {
	for _, n := range []*nodetest.Node{s.hub, s.east.Node, s.west.Node} {
		_ = filepath.WalkDir(n.Options.Dir, func(path string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path) // a folder, or a file that has just gone
			found = found || bytes.Contains(data, []byte(text))
			return nil
		})
	}
	return found
}

func TestSealedFilesAndReceiptsCrossTwoGateways(t *testing.T) {
	t.Parallel()
	s := startSealedStar(t)
	const secret = "pressure 1013.25;"
	files := map[string]string{
		"small.csv": secret, "empty.csv": "", "large.csv": secret + string(noise(1, 3<<20)) + secret,
		"edge.csv": secret + string(noise(2, message.MaxInline-len(secret))), // it fits a batch only until it is encrypted
	}
	for name, content := range files {
		s.write("out/"+name, content)
	}
	s.as("station", "send", "reports", "unsigned").fails("takes only validly signed", "--sign")
	s.as("station", "send", "open", "x", "--encrypt").fails(`"keyless"`, "no public_keys")
	s.as("station", "send", "nobody", "x", "--encrypt").fails("nobody to encrypt to")

	// The gateway knows the archive's key while the hub is away.
	s.hub.Stop()
	s.as("station", "agent", "out", "--to", "reports", "--once", "--settle", "1ms", "--sign", "--encrypt", "-p", "mark=in the clear").ok()
	id := strings.TrimSpace(s.as("station", "put", "reports", s.write("manual.csv", files["large.csv"]), "--sign", "--encrypt").ok())
	files["manual.csv"] = files["large.csv"]
	s.hub.Restart(t)
	nodetest.Await(t, "all have arrived", func() bool {
		return len(lines(s.as("archive", "get", "reports", "raw", "--sealed", "--browse", "--overwrite").ok())) == len(files)
	})
	contains(t, s.read("raw/small.csv"), "age-encryption.org/v1")
	equal(t, s.onNodes("in the clear"), true)
	equal(t, s.onNodes(secret), false)

	s.as("archive", "get", "reports", "in", "--count", "5", "--signed", "--receipt", "--proofs", "kept").ok()
	for name, content := range files {
		equal(t, s.read("in/"+name) == content, true)
	}
	contains(t, s.as("station", "receive", "reply/*", "--count", "5", "--proofs", "sent").ok(), id+" received archive manual.csv")
	equal(t, s.onNodes(secret), false)
	left, _ := filepath.Glob(s.path("cache/dxp/spool/*"))
	equal(t, len(left), 0)

	// After a rotation, the new key signs as soon as it is registered, and the old proofs hold.
	contains(t, s.as("station", "seal", "new", "--rotate").ok(), "station dxp1.")
	s.as("station", "seal", "new").fails("holds keys already")
	s.as("station", "send", "reports", secret, "--sign", "--encrypt").ok()
	contains(t, s.as("archive", "receive", "reports", "--count", "1", "--json").ok(), secret, `"signed":true`)
	var err error
	s.keys["station"], err = seal.LoadKeys(s.path("station.keys"))
	must(t, err)
	must(t, s.apply(s.config()))
	for _, g := range []*nodetest.Gateway{s.east, s.west} {
		nodetest.Await(t, "the key has flowed down", func() bool {
			keys, _ := g.Exchange.System().PublicKeys("station")
			return keys[0] == s.keys["station"].Public()[1].String()
		})
	}
	s.as("station", "send", "reports", "rotated", "--sign").ok()
	equal(t, s.as("archive", "receive", "reports", "--count", "1", "--signed").ok(), "rotated\n")

	s.write("all.pub", s.as("station", "seal", "show").ok()+s.as("archive", "seal", "show").ok())
	for _, proof := range []string{"kept/" + id + ".json", "sent/" + id + ".archive.json"} {
		contains(t, s.dxp("verify", proof, "manual.csv", "--public-keys", "all.pub", "--receipt").ok(),
			"sent by      station", "queue/reports", "manual.csv", "matches", "received by  archive")
		s.dxp("verify", proof, "in/small.csv", "--public-keys", "all.pub").fails("not the one that station has signed")
	}
	s.dxp("verify", "kept/"+id+".json", "--public-keys", s.write("one.pub", s.as("station", "seal", "show").ok())).fails("the receipt", `"archive"`)
}

func TestPinsOutweighTheHub(t *testing.T) {
	t.Parallel()
	s := startSealedStar(t)
	equal(t, s.as("station", "seal", "pin", "archive").ok(), s.as("archive", "seal", "show").ok())
	s.as("archive", "seal", "pin", "station").ok()
	s.as("station", "seal", "pin", "stranger").fails("no public key")

	// The hub's administrator puts keys of its own in the place of both.
	for app := range s.keys {
		s.keys[app] = &seal.Keys{}
		_, err := s.keys[app].Generate()
		must(t, err)
	}
	must(t, s.apply(s.config()))
	nodetest.Await(t, "the keys have flowed down", func() bool {
		keys, _ := s.east.Exchange.System().PublicKeys("archive")
		return keys[0] == s.keys["archive"].Public()[0].String()
	})
	s.as("station", "seal", "pin", "archive").fails("not the pinned ones")
	s.as("station", "send", "open", "for the archive", "--encrypt-to", "archive").ok()
	equal(t, s.as("archive", "receive", "open", "--count", "1").ok(), "for the archive\n")
	_, err := s.dial("station", client.Sealing{Sign: true}).Send(s.context(), "reports", &message.Message{Body: []byte("forged")})
	must(t, err)
	s.as("archive", "receive", "reports", "--count", "1").fails("not among the known public keys")
}

func TestKeysAreCheckedWhenApplied(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	keys := &seal.Keys{}
	key, err := keys.Generate()
	must(t, err)
	star := sealedStar{site: s, hub: nodetest.Start(t, "{}")}
	for cause, text := range map[string]string{
		"not a public key": "apps: {a: {public_keys: [AGE-SECRET-KEY-1]}}",
		"listed for":       strings.ReplaceAll("apps: {a: {public_keys: [K]}, b: {public_keys: [K]}}", "K", key.String()),
		"signed on those":  "topics: {t: {}}\nsubscriptions: {s: {topic: t, signed: true}}",
		"works out":        "correspondents: {a: {}}",
	} {
		refused(t, star.apply(text), cause)
	}
}

func TestLoadsAndPublicationsRefuseEncryptedBodies(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	keys := &seal.Keys{}
	key, err := keys.Generate()
	must(t, err)
	h := s.serve(`
queues: {rows: {}, mail: {}}
apps: {reader: {public_keys: [` + key.String() + `]}}
databases: {db: "sqlite:rows.db"}
formats: {csv: {type: csv, fields: {a: {from: a}}}}
loads: {rows: {queue: rows, format: csv, database: db, table: t, append: true}}
folders: {copy: {from: mail, path: copies}}
`)
	h.dxp("put", "rows,mail", h.write("a.csv", "a\n1\n"), "--encrypt-to", "reader").ok()
	h.await("both are dead letters", func() bool {
		return strings.Count(h.dxp("dead", "list", "--json").ok(), "a node cannot read it") == 2
	})
}

func refused(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	contains(t, err.Error(), parts...)
}
