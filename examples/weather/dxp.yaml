# Hourly station files become rows of the table `observations`.
# Start it with: dxp serve --apply dxp.yaml
# The sample files in inbox/ are synthetic.

queues:
  surface: {} # from this node and its operator, for any station
  stations: {} # from the stations, each for itself

# The node watches this folder itself. Drop a file in, and it is loaded.
folders:
  inbox: {path: inbox, to: queue/surface}

# A remote station ships its own folder:
#   dxp key station-001 --out station.json
#   dxp agent FOLDER --to queue/stations --profile station.json
apps:
  station-001: {send: [queue/stations]}
  station-002: {send: [queue/stations]}
  station-003: {send: [queue/stations]}

databases:
  main: sqlite:observations.db # or postgres://dxp:${PGPASSWORD}@localhost/weather, mysql://... or sqlserver://...

formats:
  hourly:
    type: csv
    missing: ["-999"]
    fields:
      station: {from: STATION}
      time: {from: [DATE, HOUR], type: time, layout: "%Y-%m-%d %H", zone: UTC}
      temp: {from: TEMP, type: float, scale: 0.1} # the files hold tenths of a degree Celsius
      humidity: {from: RH, type: int}
      pressure: {from: PRESSURE, type: float}

  # The app station-001 may send only the rows of station 001. Any other is rejected.
  own-hourly:
    extends: hourly
    fields:
      station: {sender: "station-(.*)"}

# A later file replaces the rows that have the same key.
loads:
  surface: {queue: surface, format: hourly, database: main, table: observations, key: [station, time]}
  stations: {queue: stations, format: own-hourly, database: main, table: observations, key: [station, time]}
