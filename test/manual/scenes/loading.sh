dxp init >/tmp/output 2>&1
dxp serve --apply dxp.yaml
rows 72
text 'SELECT o.station' >query.sql
prints '001|2026-01-15T00:00:00Z|folder:inbox|001-2026-01-15.csv|3|' sqlite3 -readonly observations.db <query.sql
