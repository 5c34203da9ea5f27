# NOAA GHCN-Daily (*.dly): a line holds a month of one element, and each day with a value becomes a
# record. Elements that are stored in tenths are scaled to °C, mm, m/s and hPa; raw is as written.
formats:
  ghcn-daily:
    type: fixed
    members: "*.dly"
    missing: -9999
    unpivot: 1..31
    fields:
      station: {chars: 1-11}
      month: {chars: 12-17, hidden: true}
      date: {take: [month, group], type: date, layout: "%Y%m %d"}
      element: {chars: 18-21, required: true}
      in_tenths:
        type: bool
        hidden: true
        expr: >-
          element in ["PRCP", "TMAX", "TMIN", "TAVG", "TAXN", "TOBS", "ADPT", "AWBT", "ASLP", "ASTP", "AWND",
          "EVAP", "MDEV", "MDPR", "MDTN", "MDTX", "MNPN", "MXPN", "THIC", "WESD", "WESF"]
          || element matches "^(WSF.|S[NX][0-9][0-9])$"
      raw: {chars: 22-26, step: 8, type: int}
      measurement_flag: {chars: 27, step: 8}
      quality_flag: {chars: 28, step: 8}
      source_flag: {chars: 29, step: 8}
      value: {expr: "in_tenths && raw != nil ? raw / 10 : raw", type: float}
