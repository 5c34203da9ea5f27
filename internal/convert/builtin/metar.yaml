# METAR and SPECI: a record for each report, in a bulletin or on a line of its own.
# Units are degrees, m/s, m, °C and hPa. Extend this format for more of the values in docs/reports.md.
formats:
  metar:
    type: metar
    fields:
      station: {}
      time: {type: time}
      kind: {}
      corrected: {type: bool}
      wind_direction: {type: int}
      wind_speed: {type: float}
      wind_gust: {type: float}
      visibility: {type: float}
      weather: {}
      clouds: {}
      ceiling: {type: float}
      temperature: {type: float}
      dew_point: {type: float}
      qnh: {type: float}
      sea_level_pressure: {type: float}
      report: {}
