# Deutscher Wetterdienst, Climate Data Center: a produkt_*.txt file of any resolution, or its zip.
# Every product has its own columns, so each value becomes a record. Extend this format with
# `fields` to have some columns side by side instead.
formats:
  dwd-cdc:
    type: csv
    members: produkt_*
    encoding: windows-1252
    missing: -999
    zone: UTC
    aliases: {MESS_DATUM_BEGINN: MESS_DATUM}
    unpivot: "*"
    empty_groups: keep
    fields:
      station: {from: STATIONS_ID}
      time: {from: MESS_DATUM, type: time, layout: ["%Y%m%d%H%M", "%Y%m%d%H", "%Y%m%d", "%Y%m%d%H:%M"], required: true}
      end_mark: {from: eor, optional: true, hidden: true}
      variable: {take: group}
      value: {from: "{group}", type: float, invalid: missing}
      written: {from: "{group}", hidden: true}
      text: {expr: "value == nil && written != nil && !(written matches '^-999[.]0*$') ? written : nil"}
