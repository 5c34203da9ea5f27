# Deutscher Wetterdienst, current reports (*-BEOB.csv): units and German names follow the header,
# whose first two names stand above the date and the time. Each value becomes a record. Extend
# this format with `fields` to have some columns side by side instead.
formats:
  dwd-poi:
    type: csv
    encoding: windows-1252
    skip: 2
    decimal: ","
    missing: "---"
    zone: UTC
    unpivot: "*"
    empty_groups: keep
    fields:
      station: {line: header+1, from: surface observations}
      time: {from: [surface observations, Parameter description], type: time, layout: ["%d.%m.%y %H:%M", "%d.%m.%Y %H:%M"], required: true}
      variable: {take: group}
      value: {from: "{group}", type: float}
      unit: {line: header+1, from: "{group}"}
