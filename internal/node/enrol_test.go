package node_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"dxp/client"
	"dxp/fault"
	"dxp/internal/audit"
	"dxp/internal/auth"
	"dxp/internal/config"
	"dxp/internal/exchange"
	"dxp/internal/node"
	"dxp/internal/nodetest"
	"dxp/internal/registry"
	"dxp/message"
)

const (
	day         = 24 * time.Hour
	sitesConfig = `
gateways:
  east: {}
  valley: {parent: east}
  west: {}
queues: {surface: {}}
apps:
  station: {send: [surface]}
  logger: {gateways: [east, valley], send: [surface]}
`
)

func send(t *testing.T, profile client.Profile) {
	t.Helper()
	_, err := nodetest.Dial(t, profile).Send(t.Context(), "surface", &message.Message{Body: []byte("x")})
	must(t, err)
}

func awaitHeld(t *testing.T, hub *nodetest.Node, count int) {
	t.Helper()
	nodetest.Await(t, "the hub has the messages", func() bool { return held(t, hub, "surface") == count })
}

func TestATokenEnrolsOnceAndIsInTheAuditLog(t *testing.T) {
	t.Parallel()
	hub := nodetest.Start(t, sitesConfig, withTLS)
	admin, path := hub.Exchange.System(), tempFile(t)
	token, err := hub.Registry.NewToken(admin, registry.Order{Name: "station"})
	must(t, err)
	profile, err := client.Enrol(t.Context(), token, path)
	must(t, err)
	saved, err := client.LoadProfile(path)
	must(t, err)
	send(t, saved)
	_, err = client.Enrol(t.Context(), token, tempFile(t))
	wantFault(t, err, fault.Unauthenticated, "has been used")

	// A station that has lost the answer still has the key.
	write(t, path+".pending-key", profile.Key)
	again, err := client.Enrol(t.Context(), token, path)
	must(t, err)
	if _, err := os.Stat(path + ".pending-key"); again.Key != profile.Key || again.Secret != "" || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the second attempt has another key or a secret, or has left its key behind: %v", err)
	}

	items, err := hub.Registry.List(admin, "station")
	if must(t, err); len(items) != 1 || items[0].Kind != "certificate" {
		t.Fatalf("the account has %v", items)
	}
	must(t, admin.Revoke("station", items[0].ID))
	wantRefusal(t, again, "revoked")
	write(t, path+".pending-key", profile.Key)
	_, err = client.Enrol(t.Context(), token, path)
	wantFault(t, err, fault.Unauthenticated, "revoked")

	var done []string
	must(t, admin.SearchAudit(t.Context(), audit.Filter{}, func(e audit.Entry) error {
		if e.Outcome == audit.Done && e.Target == "station" && strings.Contains(e.Detail, items[0].ID) {
			done = append(done, e.Action)
		}
		return nil
	}))
	if want := []string{"key.revoke", "key.enrol", "key.enrol", "key.issue"}; !slices.Equal(done, want) {
		t.Errorf("the audit log has %q", done)
	}
}

func TestATokenIsRefusedWhenLateCutOrAtAnotherNode(t *testing.T) {
	t.Parallel()
	var now clock
	hub, other := nodetest.Start(t, sitesConfig, withTLS, now.drive), nodetest.Start(t, sitesConfig, withTLS)
	token, err := hub.Registry.NewToken(hub.Exchange.System(), registry.Order{Name: "station", URLs: other.Admin.URLs})
	must(t, err)
	_, err = client.Enrol(t.Context(), token, tempFile(t))
	wantFault(t, err, fault.Unauthenticated, "does not have the CA")
	_, err = client.Enrol(t.Context(), token[:len(token)-4], tempFile(t))
	wantFault(t, err, fault.Invalid, "not a whole token")

	token, err = hub.Registry.NewToken(hub.Exchange.System(), registry.Order{Name: "station", Terms: exchange.Terms{Within: time.Hour}})
	must(t, err)
	// A gateway on the way sees an application, and cannot make it one for a key of its own.
	invitation, err := auth.ParseToken(token)
	must(t, err)
	own, err := auth.NewPrivateKey()
	must(t, err)
	application := invitation.Apply([]byte("the station's key"))
	application.Public = own.Public
	_, err = hub.Exchange.Enrol(config.Hub, application)
	wantFault(t, err, fault.Unauthenticated, "token")
	_, err = hub.Exchange.Enrol("east", invitation.Apply(own.Public))
	wantFault(t, err, fault.Unauthenticated, "does not admit")

	now.advance(2 * time.Hour)
	_, err = client.Enrol(t.Context(), token, tempFile(t))
	wantFault(t, err, fault.Unauthenticated, "has ended")
}

func TestGatewaysAndAppsEnrolThroughGatewaysAndWorkWithTheHubAway(t *testing.T) {
	t.Parallel()
	hub := nodetest.Start(t, sitesConfig, withTLS)
	admin := hub.Exchange.System()
	_, err := hub.Registry.NewToken(admin, registry.Order{Name: "valley"})
	wantFault(t, err, fault.Conflict, "has not told its address")
	if _, warning, err := hub.Registry.NewProfile(admin, registry.Order{Name: "valley"}); err != nil || !strings.Contains(warning, "east") {
		t.Errorf("before its parent has started, a profile has the warning %q and the error %v", warning, err)
	}

	east := startBelow(t, enrol(t, hub, registry.Order{Name: "east"}, tempFile(t)).File)
	valley := startBelow(t, enrol(t, hub, registry.Order{Name: "valley"}, tempFile(t)).File)
	usual := hub.Profile(t, "logger")
	usual.URLs = valley.Admin.URLs
	enrolled := enrol(t, hub, registry.Order{Name: "logger", Via: "valley"}, tempFile(t))
	if !slices.Equal(enrolled.URLs, valley.Admin.URLs) {
		t.Errorf("the profile leads to %q", enrolled.URLs)
	}
	send(t, enrolled)
	awaitHeld(t, hub, 1)
	_, err = hub.Registry.NewToken(admin, registry.Order{Name: "station", Via: "east"})
	wantFault(t, err, fault.Conflict, "does not admit")

	hub.Stop()
	east.Stop()
	valley.Restart(t)
	awaitReady(t, valley)
	send(t, enrolled)
	send(t, usual)
	wantAnswer(t, valley.Admin)
	east.Restart(t)
	hub.Restart(t)
	awaitHeld(t, hub, 3)
}

func TestAPlainProfileLeadsAGatewayToItsParent(t *testing.T) {
	t.Parallel()
	hub := nodetest.Start(t, sitesConfig)
	var last *nodetest.Node
	for _, name := range []string{"east", "valley"} {
		profile, warning, err := hub.Registry.NewProfile(hub.Exchange.System(), registry.Order{Name: name})
		if must(t, err); warning != "" {
			t.Fatal(warning)
		}
		path := tempFile(t)
		must(t, profile.Save(path))
		last = nodetest.Start(t, "", func(o *node.Options) { o.Apply, o.Parent = nil, path })
		awaitReady(t, last)
	}
	if path := last.Exchange.Path(); !slices.Contains(path, "east") {
		t.Errorf("its path is %q", path)
	}
}

func TestAGatewayIsNotCertifiedForAnotherNodesName(t *testing.T) {
	t.Parallel()
	hub := nodetest.Start(t, "gateways: {east: {}, west: {}, north: {hosts: [north.example.org]}}", withTLS, advertise("hub.example.org"))
	for _, c := range []struct {
		gateway, asks string
		gets          bool
	}{
		{"east", "east.example.org", true},
		{"west", "east.example.org", false},
		{"west", "hub.example.org", false},
		{"west", "north.example.org", false},
		{"north", "other.example.org", false},
		{"north", "north.example.org", true},
	} {
		path := tempFile(t)
		profile := hub.Profile(t, c.gateway)
		profile.URLs = profile.URLs[:1]
		must(t, profile.Save(path))
		gateway := startBelow(t, path, advertise(c.asks))
		if err := shown(t, gateway.Options.Listen, hub.Admin).VerifyHostname(c.asks); (err == nil) != c.gets {
			t.Errorf("%s has asked for %s: %v", c.gateway, c.asks, err)
		}
		gateway.Stop()
	}
}

func TestCertificatesRenewByThemselves(t *testing.T) {
	t.Parallel()
	var now clock
	hub := nodetest.Start(t, sitesConfig, withTLS, now.drive)
	month := exchange.Terms{Valid: 30 * day}
	parent := enrol(t, hub, registry.Order{Name: "east", Terms: month}, tempFile(t))
	east := startBelow(t, parent.File, now.drive)
	logger := enrol(t, hub, registry.Order{Name: "logger", Via: "east", Terms: month}, tempFile(t))
	idle := enrol(t, hub, registry.Order{Name: "station", Terms: month}, tempFile(t))
	listener := shown(t, east.Options.Listen, hub.Admin)

	now.advance(25 * day)
	if listed(t, hub, "station", "certificate").State != registry.Ending {
		t.Error("an account that has not renewed is not reported")
	}
	east.Restart(t) // its client would ask within the hour
	renewed := func(old client.Profile) (saved client.Profile) {
		nodetest.Await(t, "the file of "+old.Name+" is renewed", func() bool {
			saved, _ = client.LoadProfile(old.File)
			return leafOf(t, saved).NotAfter.After(leafOf(t, old).NotAfter)
		})
		return saved
	}
	renewed(parent)
	send(t, logger)
	logger = renewed(logger)
	nodetest.Await(t, "the gateway has heard of it", func() bool {
		return listed(t, east, "logger", "certificate").State == registry.Valid
	})

	now.advance(10 * day)
	send(t, logger)
	awaitHeld(t, hub, 2)
	wantRefusal(t, idle, "expired")
	if listed(t, hub, "logger", "certificate").State != registry.Valid {
		t.Error("an account that has renewed is reported")
	}
	nodetest.Await(t, "the gateway's listener has a later certificate", func() bool {
		return shown(t, east.Options.Listen, hub.Admin).NotAfter.After(listener.NotAfter)
	})
}

func TestAGatewayThatWasAwayPastItsCertificateSaysSoAndDrainsOnceEnrolledAgain(t *testing.T) {
	t.Parallel()
	var now clock
	var log logbook
	hub := nodetest.Start(t, sitesConfig, withTLS, now.drive)
	parent := enrol(t, hub, registry.Order{Name: "east", Terms: exchange.Terms{Valid: 60 * day}}, tempFile(t))
	startBelow(t, parent.File, now.drive, log.keep)
	logger := enrol(t, hub, registry.Order{Name: "logger", Via: "east"}, tempFile(t))

	hub.Stop()
	send(t, logger)
	now.advance(50 * day)
	log.await(t, `must be renewed or replaced" of=east kind=parent`)
	now.advance(20 * day)
	hub.Restart(t)
	log.await(t, "this certificate of east expired")
	send(t, logger)

	enrol(t, hub, registry.Order{Name: "east"}, parent.File)
	awaitHeld(t, hub, 2)
}
