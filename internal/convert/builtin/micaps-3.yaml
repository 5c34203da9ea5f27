# MICAPS diamond 3: a value at many stations at one time, in Beijing time. If a station has several
# values, extend this format with fields for columns 6 and up.
formats:
  micaps-3:
    type: whitespace
    encoding: gb18030
    header: none
    # The title, time and level; up to 20 contours after their count; smoothing and the bold contour;
    # the points of a clipping outline after their count; the numbers of values and of stations.
    preamble: "(?i)diamond\\s+3(?:\\s+(?P<title>.*?))??\\s+(?P<time>\\d{2,4}(?:\\s+\\d\\d?){3})\\s+(?P<level>-?[\\d.]+)\\s+(?:\
      0|1(?:\\s+\\S+){1}|2(?:\\s+\\S+){2}|3(?:\\s+\\S+){3}|4(?:\\s+\\S+){4}|5(?:\\s+\\S+){5}|\
      6(?:\\s+\\S+){6}|7(?:\\s+\\S+){7}|8(?:\\s+\\S+){8}|9(?:\\s+\\S+){9}|10(?:\\s+\\S+){10}|11(?:\\s+\\S+){11}|\
      12(?:\\s+\\S+){12}|13(?:\\s+\\S+){13}|14(?:\\s+\\S+){14}|15(?:\\s+\\S+){15}|16(?:\\s+\\S+){16}|17(?:\\s+\\S+){17}|\
      18(?:\\s+\\S+){18}|19(?:\\s+\\S+){19}|20(?:\\s+\\S+){20})\
      \\s+\\S+\\s+\\S+\\s+(?:0|[1-9]\\d*(?:\\s+\\S+\\s+\\S+)+?)\\s+(?P<values>[1-9]\\d?)\\s+\\d+\\s*\\n"
    cells: preamble.values + 4
    missing: 9999
    zone: "+08:00"
    fields:
      station: {column: 1}
      time: {take: preamble.time, type: time, layout: ["%Y %m %d %H", "%y %m %d %H"]}
      level: {take: preamble.level, type: float}
      longitude: {column: 2, type: float, min: -180, max: 360}
      latitude: {column: 3, type: float, min: -90, max: 90}
      elevation: {column: 4, type: float}
      value: {column: 5, type: float}
