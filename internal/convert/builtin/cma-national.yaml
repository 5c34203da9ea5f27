# China's national stations, Z files with the lines PP, TH, RE and so on: Z_SURF_*_O_AWS_FTM.txt, of one
# station or many. The file holds a temperature or a change as 1000 less its tenths. Units here are °C,
# hPa, degrees, m/s, mm and m. A field that ends in _at is hhmm. A calm has no direction, and a trace
# of rain is 0. Rain over 6 hours or more, what an observer enters, and quality codes are not read.
formats:
  cma-national:
    type: regex
    begin: '^\w{5} +\d{14} '
    end: '=\s*$'
    ignore: '^NNNN\s*$'
    pattern: "^(?P<station>\\w{5})\\s+(?P<time>\\d{14})\\s+(?P<latitude_dms>\\S+)\\s+(?P<longitude_dms>\\S+)\
      \\s+(?P<elevation>\\S+)\\s+(?P<barometer_elevation>\\S+)[^\\n]*\\n\\s*PP\\s+(?P<pressure>\\S+)\
      \\s+(?P<sea_level_pressure>\\S+)\\s+(?P<pressure_change_3h>\\S+)\\s+(?P<pressure_change_24h>\\S+)\
      \\s+(?P<pressure_max>\\S+)\\s+(?P<pressure_max_at>\\S+)\\s+(?P<pressure_min>\\S+)\
      \\s+(?P<pressure_min_at>\\S+)\\s+TH\\s+(?P<temperature>\\S+)\\s+(?P<temperature_max>\\S+)\
      \\s+(?P<temperature_max_at>\\S+)\\s+(?P<temperature_min>\\S+)\\s+(?P<temperature_min_at>\\S+)\
      \\s+(?P<temperature_change_24h>\\S+)\\s+(?P<temperature_max_24h>\\S+)\\s+(?P<temperature_min_24h>\\S+)\
      \\s+(?P<dew_point>\\S+)\\s+(?P<humidity>\\S+)\\s+(?P<humidity_min>\\S+)\\s+(?P<humidity_min_at>\\S+)\
      \\s+(?P<vapour_pressure>\\S+)\\s+RE\\s+(?P<precipitation_1h>\\S+)\\s+(?P<precipitation_3h>\\S+)\\s+\\S+\
      \\s+\\S+\\s+\\S+\\s+\\S+\\s+\\S+\\s+(?P<evaporation_1h>\\S+)\\s+WI\\s+(?P<wind_direction_2min>\\S+)\
      \\s+(?P<wind_speed_2min>\\S+)\\s+(?P<wind_direction_10min>\\S+)\\s+(?P<wind_speed_10min>\\S+)\
      \\s+(?P<wind_max_direction>\\S+)\\s+(?P<wind_max>\\S+)\\s+(?P<wind_max_at>\\S+)\
      \\s+(?P<wind_direction>\\S+)\\s+(?P<wind_speed>\\S+)\\s+(?P<gust_direction>\\S+)\\s+(?P<gust>\\S+)\
      \\s+(?P<gust_at>\\S+)\\s+(?P<gust_6h>\\S+)\\s+(?P<gust_direction_6h>\\S+)\\s+(?P<gust_12h>\\S+)\
      \\s+(?P<gust_direction_12h>\\S+)\\s+DT\\s+(?P<ground_temperature>\\S+)\
      \\s+(?P<ground_temperature_max>\\S+)\\s+(?P<ground_temperature_max_at>\\S+)\
      \\s+(?P<ground_temperature_min>\\S+)\\s+(?P<ground_temperature_min_at>\\S+)\
      \\s+(?P<ground_temperature_min_12h>\\S+)\\s+(?P<soil_temperature_5cm>\\S+)\
      \\s+(?P<soil_temperature_10cm>\\S+)\\s+(?P<soil_temperature_15cm>\\S+)\
      \\s+(?P<soil_temperature_20cm>\\S+)\\s+(?P<soil_temperature_40cm>\\S+)\
      \\s+(?P<soil_temperature_80cm>\\S+)\\s+(?P<soil_temperature_160cm>\\S+)\
      \\s+(?P<soil_temperature_320cm>\\S+)\\s+(?P<grass_temperature>\\S+)\\s+(?P<grass_temperature_max>\\S+)\
      \\s+(?P<grass_temperature_max_at>\\S+)\\s+(?P<grass_temperature_min>\\S+)\
      \\s+(?P<grass_temperature_min_at>\\S+)\\s+VV\\s+(?P<visibility>\\S+)\\s+(?P<visibility_10min>\\S+)\
      \\s+(?P<visibility_min>\\S+)\\s+(?P<visibility_min_at>\\S+)\\s+CW[^=]*\\nMR\
      \\s+(?P<precipitation_minutes>\\S{120})(?:\\s[^=]*)?=\\s*$"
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
      pressure: {type: float, scale: 0.1}
      sea_level_pressure: {type: float, scale: 0.1}
      pressure_change_3h: {type: float, scale: -0.1, offset: 100}
      pressure_change_24h: {type: float, scale: -0.1, offset: 100}
      pressure_max: {type: float, scale: 0.1}
      pressure_max_at: {}
      pressure_min: {type: float, scale: 0.1}
      pressure_min_at: {}
      temperature: {type: float, scale: -0.1, offset: 100}
      temperature_max: {type: float, scale: -0.1, offset: 100}
      temperature_max_at: {}
      temperature_min: {type: float, scale: -0.1, offset: 100}
      temperature_min_at: {}
      temperature_change_24h: {type: float, scale: -0.1, offset: 100}
      temperature_max_24h: {type: float, scale: -0.1, offset: 100}
      temperature_min_24h: {type: float, scale: -0.1, offset: 100}
      dew_point: {type: float, scale: -0.1, offset: 100}
      humidity: {type: int}
      humidity_min: {type: int}
      humidity_min_at: {}
      vapour_pressure: {type: float, scale: 0.1}
      precipitation_1h: {type: float, scale: 0.1, map: {",,,,": 0, ",,,,,": 0}}
      precipitation_3h: {type: float, scale: 0.1, map: {",,,,": 0, ",,,,,": 0}}
      evaporation_1h: {type: float, scale: 0.1}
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
      gust_6h: {type: float, scale: 0.1}
      gust_direction_6h: {type: int, missing: PPC}
      gust_12h: {type: float, scale: 0.1}
      gust_direction_12h: {type: int, missing: PPC}
      ground_temperature: {type: float, scale: -0.1, offset: 100}
      ground_temperature_max: {type: float, scale: -0.1, offset: 100}
      ground_temperature_max_at: {}
      ground_temperature_min: {type: float, scale: -0.1, offset: 100}
      ground_temperature_min_at: {}
      ground_temperature_min_12h: {type: float, scale: -0.1, offset: 100}
      soil_temperature_5cm: {type: float, scale: -0.1, offset: 100}
      soil_temperature_10cm: {type: float, scale: -0.1, offset: 100}
      soil_temperature_15cm: {type: float, scale: -0.1, offset: 100}
      soil_temperature_20cm: {type: float, scale: -0.1, offset: 100}
      soil_temperature_40cm: {type: float, scale: -0.1, offset: 100}
      soil_temperature_80cm: {type: float, scale: -0.1, offset: 100}
      soil_temperature_160cm: {type: float, scale: -0.1, offset: 100}
      soil_temperature_320cm: {type: float, scale: -0.1, offset: 100}
      grass_temperature: {type: float, scale: -0.1, offset: 100}
      grass_temperature_max: {type: float, scale: -0.1, offset: 100}
      grass_temperature_max_at: {}
      grass_temperature_min: {type: float, scale: -0.1, offset: 100}
      grass_temperature_min_at: {}
      visibility: {type: int}
      visibility_10min: {type: int}
      visibility_min: {type: int}
      visibility_min_at: {}
      precipitation_minutes: {}
