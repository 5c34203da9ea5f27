# Campbell Scientific TOA5: a title, the names, their units and their processing, then the rows.
# Every logger has its own columns, so each value becomes a record. The files state no zone:
# extend this format with `zone`, and with `fields` to have some columns side by side instead.
formats:
  toa5:
    type: csv
    skip: 2
    missing: [NAN, INF, +INF, -INF]
    aliases: {TMSTAMP: TIMESTAMP, RECNBR: RECORD}
    unpivot: "*"
    empty_groups: keep
    fields:
      station: {line: any, pattern: '(?i)^\W*TOA5"?\s*[,;\t|]\s*(?:"([^"]*)"|([^,;\t|]*))'}
      time: {from: TIMESTAMP, type: time, required: true}
      record: {from: RECORD, type: int, optional: true}
      variable: {take: group}
      value: {from: "{group}", type: float, invalid: missing}
      written: {from: "{group}", hidden: true}
      text: {expr: "value == nil ? written : nil"}
      unit: {line: header+1, from: "{group}", optional: true}
