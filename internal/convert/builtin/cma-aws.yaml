# China's automatic stations, Z files without line labels: Z_SURF_*_O_AWS_FTM.txt, of one station or many.
# Regional stations (-REG) write these. A station has a line for its place, one of 52 values, one of each
# minute's rain, and perhaps more, up to an equals sign. Units are °C, hPa, degrees, m/s, mm and m.
# A field that ends in _at is hhmm. A calm has no direction, and a trace of rain is 0.
formats:
  cma-aws:
    type: regex
    begin: '^\w{5} +\d{6} +\d{7} '
    end: '=\s*$'
    ignore: '^NNNN\s*$'
    pattern: "^(?P<station>\\w{5})\\s+(?P<latitude_dms>\\S+)\\s+(?P<longitude_dms>\\S+)\\s+(?P<elevation>\\S+)\
      \\s+(?P<barometer_elevation>\\S+)[^\\n]*\\n\\s*(?P<time>\\d{14})\\s+(?P<wind_direction_2min>\\S+)\
      \\s+(?P<wind_speed_2min>\\S+)\\s+(?P<wind_direction_10min>\\S+)\\s+(?P<wind_speed_10min>\\S+)\
      \\s+(?P<wind_max_direction>\\S+)\\s+(?P<wind_max>\\S+)\\s+(?P<wind_max_at>\\S+)\
      \\s+(?P<wind_direction>\\S+)\\s+(?P<wind_speed>\\S+)\\s+(?P<gust_direction>\\S+)\\s+(?P<gust>\\S+)\
      \\s+(?P<gust_at>\\S+)\\s+(?P<precipitation_1h>\\S+)\\s+(?P<temperature>\\S+)\
      \\s+(?P<temperature_max>\\S+)\\s+(?P<temperature_max_at>\\S+)\\s+(?P<temperature_min>\\S+)\
      \\s+(?P<temperature_min_at>\\S+)\\s+(?P<humidity>\\S+)\\s+(?P<humidity_min>\\S+)\
      \\s+(?P<humidity_min_at>\\S+)\\s+(?P<vapour_pressure>\\S+)\\s+(?P<dew_point>\\S+)\\s+(?P<pressure>\\S+)\
      \\s+(?P<pressure_max>\\S+)\\s+(?P<pressure_max_at>\\S+)\\s+(?P<pressure_min>\\S+)\
      \\s+(?P<pressure_min_at>\\S+)\\s+(?P<grass_temperature>\\S+)\\s+(?P<grass_temperature_max>\\S+)\
      \\s+(?P<grass_temperature_max_at>\\S+)\\s+(?P<grass_temperature_min>\\S+)\
      \\s+(?P<grass_temperature_min_at>\\S+)\\s+(?P<ground_temperature>\\S+)\
      \\s+(?P<ground_temperature_max>\\S+)\\s+(?P<ground_temperature_max_at>\\S+)\
      \\s+(?P<ground_temperature_min>\\S+)\\s+(?P<ground_temperature_min_at>\\S+)\
      \\s+(?P<soil_temperature_5cm>\\S+)\\s+(?P<soil_temperature_10cm>\\S+)\\s+(?P<soil_temperature_15cm>\\S+)\
      \\s+(?P<soil_temperature_20cm>\\S+)\\s+(?P<soil_temperature_40cm>\\S+)\
      \\s+(?P<soil_temperature_80cm>\\S+)\\s+(?P<soil_temperature_160cm>\\S+)\
      \\s+(?P<soil_temperature_320cm>\\S+)\\s+(?P<evaporation_1h>\\S+)\\s+(?P<sea_level_pressure>\\S+)\
      \\s+(?P<visibility>\\S+)\\s+(?P<visibility_min>\\S+)\\s+(?P<visibility_min_at>\\S+)\
      \\s*?\\n\\s*(?P<precipitation_minutes>\\S{120})(?:\\s[^=]*)?=\\s*$"
    missing: [///, ////, /////, "---", "----", "-----", "***", "****", "*****"]
    zone: UTC
    fields:
      station: {}
      time: {type: time, layout: "%Y%m%d%H%M%S", required: true}
      latitude_dms: {type: int, hidden: true}
      longitude_dms: {type: int, hidden: true}
      latitude: {expr: "round(1e4 * (int(latitude_dms / 10000) + int(latitude_dms / 100) % 100 / 60 + latitude_dms % 100 / 3600)) / 1e4", type: float}
      longitude: {expr: "round(1e4 * (int(longitude_dms / 10000) + int(longitude_dms / 100) % 100 / 60 + longitude_dms % 100 / 3600)) / 1e4", type: float}
      elevation: {type: float, scale: 0.1}
      barometer_elevation: {type: float, scale: 0.1}
      wind_direction_2min: {type: int, missing: PPC}
      wind_speed_2min: {type: float, scale: 0.1}
      wind_direction_10min: {type: int, missing: PPC}
      wind_speed_10min: {type: float, scale: 0.1}
      wind_max_direction: {type: int, missing: PPC}
      wind_max: {type: float, scale: 0.1}
      wind_max_at: {}
      wind_direction: {type: int, missing: PPC}
      wind_speed: {type: float, scale: 0.1}
      gust_direction: {type: int, missing: PPC}
      gust: {type: float, scale: 0.1}
      gust_at: {}
      precipitation_1h: {type: float, scale: 0.1, map: {",,,,": 0, ",,,,,": 0}}
      temperature: {type: float, scale: 0.1}
      temperature_max: {type: float, scale: 0.1}
      temperature_max_at: {}
      temperature_min: {type: float, scale: 0.1}
      temperature_min_at: {}
      humidity: {type: int}
      humidity_min: {type: int}
      humidity_min_at: {}
      vapour_pressure: {type: float, scale: 0.1}
      dew_point: {type: float, scale: 0.1}
      pressure: {type: float, scale: 0.1}
      pressure_max: {type: float, scale: 0.1}
      pressure_max_at: {}
      pressure_min: {type: float, scale: 0.1}
      pressure_min_at: {}
      grass_temperature: {type: float, scale: 0.1}
      grass_temperature_max: {type: float, scale: 0.1}
      grass_temperature_max_at: {}
      grass_temperature_min: {type: float, scale: 0.1}
      grass_temperature_min_at: {}
      ground_temperature: {type: float, scale: 0.1}
      ground_temperature_max: {type: float, scale: 0.1}
      ground_temperature_max_at: {}
      ground_temperature_min: {type: float, scale: 0.1}
      ground_temperature_min_at: {}
      soil_temperature_5cm: {type: float, scale: 0.1}
      soil_temperature_10cm: {type: float, scale: 0.1}
      soil_temperature_15cm: {type: float, scale: 0.1}
      soil_temperature_20cm: {type: float, scale: 0.1}
      soil_temperature_40cm: {type: float, scale: 0.1}
      soil_temperature_80cm: {type: float, scale: 0.1}
      soil_temperature_160cm: {type: float, scale: 0.1}
      soil_temperature_320cm: {type: float, scale: 0.1}
      evaporation_1h: {type: float, scale: 0.1}
      sea_level_pressure: {type: float, scale: 0.1}
      visibility: {type: int}
      visibility_min: {type: int}
      visibility_min_at: {}
      precipitation_minutes: {}
