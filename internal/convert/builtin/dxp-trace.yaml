# The node's own trace: one record for each event, as the setting `trace.to` sends them. An event
# is about `messages` of them, whose ids follow on from `id`.
formats:
  dxp-trace:
    type: jsonl
    fields:
      time: {from: at, type: time}
      kind: {}
      node: {}
      queue: {optional: true}
      id: {optional: true}
      messages: {from: count, type: int}
      sender: {optional: true}
      app: {optional: true}
      name: {optional: true}
      size: {type: int, optional: true}
      detail: {optional: true}
      loaded_rows: {from: rows, type: int, optional: true}
      rejected_rows: {from: rejects, type: int, optional: true}
