version: "2"

run:
  build-tags: [peers]
  tests: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, misspell, revive, unconvert]
  exclusions:
    rules:
      - linters: [forbidigo] # it guards the broker alone
        path-except: ^internal/broker/
  settings:
    # The broker needs package time for its durations, so its clock is ruled out by function.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: the broker has no clock; its caller passes the time in
    # Imports point inward: endpoints and workers -> exchange -> broker, journal, blob -> message.
    depguard:
      rules:
        nats:
          files: ["!**/internal/journal/**", "!**/internal/cluster/**", "!**/internal/jet/**", "!${base-path}/bench/**"]
          deny:
            - {pkg: github.com/nats-io, desc: only the journal and the cluster know their engine}
        broker:
          files: ["**/internal/broker/**"]
          deny:
            - {pkg: os, desc: the broker does no I/O}
            - {pkg: net, desc: the broker does no I/O}
            - {pkg: syscall, desc: the broker does no I/O}
            - {pkg: dxp/internal/disk, desc: the broker does no I/O}
            - {pkg: dxp/internal/journal, desc: exchange writes what the broker decides}
            - {pkg: dxp/internal/blob, desc: exchange writes what the broker decides}
        core:
          files: ["**/internal/broker/**", "**/internal/journal/**", "**/internal/blob/**"]
          deny:
            - {pkg: dxp/internal/exchange, desc: imports point inward}
            - {pkg: dxp/client, desc: imports point inward}
        exchange:
          files: ["**/internal/exchange/**"]
          deny:
            - {pkg: dxp/internal/endpoint, desc: imports point inward}
            - {pkg: dxp/internal/load, desc: imports point inward}
            - {pkg: dxp/internal/agent, desc: imports point inward}
            - {pkg: dxp/internal/node, desc: imports point inward}
        # Everything else, so that a new endpoint or worker is covered from its first day.
        endpoints-and-workers:
          files:
            - "!**/internal/exchange/**"
            - "!**/internal/broker/**"
            - "!**/internal/journal/**"
            - "!**/internal/blob/**"
          deny:
            - {pkg: dxp/internal/broker, desc: go through exchange}
            - {pkg: dxp/internal/journal, desc: go through exchange}
            - {pkg: dxp/internal/blob, desc: go through exchange}
        convert:
          files: ["**/internal/convert/**"]
          deny:
            - {pkg: database/sql, desc: convert knows no database}
            - {pkg: github.com/jackc, desc: convert knows no database}
            - {pkg: github.com/ncruces/go-sqlite3, desc: convert knows no database}
            - {pkg: modernc.org/sqlite, desc: convert knows no database}
            - {pkg: dxp/internal/load, desc: convert knows no database}
        # In lax mode, the longest entry that matches an import decides.
        agent:
          files: ["**/internal/agent/**", "!$test"]
          list-mode: lax
          allow: [dxp/internal/agent, dxp/internal/boltfile, dxp/internal/disk, dxp/internal/version, dxp/internal/wire] # wire for the sizes that the SDK goes by
          deny:
            - {pkg: dxp/internal, desc: the agent reaches a node only through the SDK}
            - {pkg: dxp/proto, desc: the agent reaches a node only through the SDK}
        public:
          files: ["${base-path}/client/**", "${base-path}/message/**", "${base-path}/fault/**", "${base-path}/seal/**", "**/internal/wire/**", "!$test"]
          list-mode: lax
          allow: [dxp/internal/auth, dxp/internal/disk, dxp/internal/throttle, dxp/internal/wire]
          deny:
            - {pkg: dxp/internal, desc: the SDK must not link the server}
        # Their tests may start a real node, but only as a whole.
        sdk-tests:
          files: ["**/internal/agent/**", "${base-path}/client/**", "${base-path}/message/**", "${base-path}/fault/**"]
          list-mode: lax
          allow: [dxp/internal/agent, dxp/internal/auth, dxp/internal/boltfile, dxp/internal/disk, dxp/internal/nettest, dxp/internal/nodetest, dxp/internal/throttle, dxp/internal/version, dxp/internal/wire]
          deny:
            - {pkg: dxp/internal, desc: start a node with nodetest}
