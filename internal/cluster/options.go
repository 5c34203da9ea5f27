package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"net"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Size is the number of members. Any two are a majority.
const Size = 3

const minKey = 32

// Options say how a member reaches the others.
type Options struct {
	// Address is where the other members reach this one, and Peers are theirs.
	Address string
	Peers   []string
	// Key is the secret that all members share.
	Key []byte
	// Witness is set for a member that stores the log and never serves.
	Witness bool
	// LeadWhileActive lets the active member lead the log too. That is faster, and a takeover then takes an election.
	LeadWhileActive bool

	// Dir is the member's own folder.
	Dir string
	// Advertise is the name of this machine, if Address has none.
	Advertise string
	// URL is where clients reach the member.
	URL string
	// Seeds is set if the member holds a single node's data, from which the cluster is to start.
	Seeds bool
	// Seed gives the cluster what that node has kept beside its exchange.
	Seed func(context.Context) error
	Log  *slog.Logger
}

// Check says what is wrong with the addresses and the key.
func (o *Options) Check() error {
	for _, address := range append([]string{o.Address}, o.Peers...) {
		if _, port, err := splitAddress(address); err != nil || port == 0 {
			return fmt.Errorf("%q is not a member's address: write HOST:PORT, such as 10.0.0.1:7470", address)
		}
	}
	switch peers := o.Others(); {
	case len(peers) == 1:
		return errors.New("two members cannot tell a dead peer from a cut cable, so both might serve, or neither: " +
			"give --peers two addresses; the third member can be a --witness on a small machine")
	case len(peers) != Size-1:
		return fmt.Errorf("a cluster has %d members: give --peers the --cluster addresses of the other two", Size)
	case len(o.Key) < minKey:
		return fmt.Errorf("--cluster-key needs a file of at least %d secret bytes, the same on every member: make one with 'head -c 32 /dev/urandom'", minKey)
	}
	return nil
}

func splitAddress(address string) (host string, port int, err error) {
	host, text, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(text, 10, 16)
	return host, int(number), err
}

// name is the member's address as the others know it.
func (o *Options) name() string {
	host, port, _ := splitAddress(o.Address) // it has been checked
	if ip := net.ParseIP(host); host == "" || ip != nil && ip.IsUnspecified() {
		host = o.Advertise
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// Others returns the peers without this member. That lets every member be given the same list.
func (o *Options) Others() []string {
	peers := slices.DeleteFunc(slices.Clone(o.Peers), func(peer string) bool { return peer == o.Address || peer == o.name() })
	slices.Sort(peers)
	return slices.Compact(peers)
}

const (
	clusterName = "dxp"
	account     = server.DEFAULT_GLOBAL_ACCOUNT
	userName    = "dxp"
	systemName  = "system"
)

// adjust makes the engine a member. Its client port, without which it would not route, admits nobody.
func (m *Member) adjust(o *server.Options) {
	system := server.NewAccount(systemName)
	inProcess := map[string]struct{}{"IN_PROCESS": {}}
	o.ServerName, o.DontListen, o.Host, o.Port = m.name, false, "127.0.0.1", server.RANDOM_PORT
	o.Accounts, o.SystemAccount = []*server.Account{system}, systemName
	o.Users = []*server.User{
		{Username: userName, Password: m.password, AllowedConnectionTypes: inProcess},
		{Username: systemName, Password: m.password, AllowedConnectionTypes: inProcess, Account: system},
	}
	// A member reads its own copy, so that it never waits for one that has gone.
	local := &server.SubjectPermission{Deny: []string{"$JS.API.DIRECT.GET.>"}}
	o.Cluster = server.ClusterOpts{
		Name: clusterName, TLSConfig: m.tls.Clone(), TLSTimeout: 5, PoolSize: 1,
		Permissions:  &server.RoutePermissions{Import: local, Export: local},
		PingInterval: 2 * time.Second, MaxPingsOut: 3, WriteDeadline: 5 * time.Second, WriteTimeout: server.WriteTimeoutPolicyClose,
		Advertise: m.name,
	}
	o.Cluster.Host, o.Cluster.Port, _ = splitAddress(m.options.Address) // it has been checked
	for _, peer := range m.options.Others() {
		o.Routes = append(o.Routes, &url.URL{Scheme: "nats-route", Host: peer})
	}
}

// tlsFromKey has both ends prove that they hold a key pair which follows from the cluster's key.
func tlsFromKey(key []byte) (*tls.Config, error) {
	seed, err := hkdf.Key(sha256.New, key, nil, "dxp cluster tls", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{clusterName}, NotAfter: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC), NotBefore: time.Unix(0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	only := x509.NewCertPool()
	only.AddCert(certificate)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: clusterName, RootCAs: only, ClientCAs: only, ClientAuth: tls.RequireAndVerifyClientCert,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
	}, nil
}
