# MICAPS diamond 1: surface observations of many stations at one time, in Beijing time. A station
# has 24 values, or 26, which may wrap over lines. Values are as written: some files hold pressure
# in hPa and others in the three-digit code of a plot, and nothing in them says which.
formats:
  micaps-1:
    type: whitespace
    encoding: gb18030
    header: none
    preamble: '(?i)diamond\s+1(?:\s+(?P<title>.*?))??\s+(?P<time>\d{2,4}(?:\s+\d\d?){3})\s+\d+\s*\n'
    cells: [24, 26]
    missing: 9999
    zone: "+08:00"
    fields:
      station: {column: 1}
      time: {take: preamble.time, type: time, layout: ["%Y %m %d %H", "%y %m %d %H"]}
      longitude: {column: 2, type: float, min: -180, max: 360}
      latitude: {column: 3, type: float, min: -90, max: 90}
      elevation: {column: 4, type: float}
      level: {column: 5, type: int}
      total_cloud: {column: 6, type: float}
      wind_direction: {column: 7, type: float}
      wind_speed: {column: 8, type: float}
      sea_level_pressure: {column: 9, type: float}
      pressure_change_3h: {column: 10, type: float}
      past_weather_1: {column: 11, type: int}
      past_weather_2: {column: 12, type: int}
      precipitation_6h: {column: 13, type: float}
      low_cloud_type: {column: 14, type: int}
      low_cloud_amount: {column: 15, type: float}
      low_cloud_height: {column: 16, type: float}
      dew_point: {column: 17, type: float}
      visibility: {column: 18, type: float}
      present_weather: {column: 19, type: int}
      temperature: {column: 20, type: float}
      middle_cloud_type: {column: 21, type: int}
      high_cloud_type: {column: 22, type: int}
      flag_1: {column: 23, type: float}
      flag_2: {column: 24, type: float}
      temperature_change_24h: {column: 25, type: float}
      pressure_change_24h: {column: 26, type: float}
