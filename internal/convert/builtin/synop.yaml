# SYNOP from land stations: a record for each report.
# Units are degrees, m/s, m, oktas, °C, hPa and mm. Extend this format for more of the values in docs/reports.md.
formats:
  synop:
    type: synop
    fields:
      station: {}
      time: {type: time}
      corrected: {type: bool}
      wind_direction: {type: int}
      wind_speed: {type: float}
      visibility: {type: float}
      cloud_cover: {type: int}
      temperature: {type: float}
      dew_point: {type: float}
      station_pressure: {type: float}
      sea_level_pressure: {type: float}
      pressure_change_3h: {type: float}
      precipitation: {type: float}
      precipitation_hours: {type: int}
      max_temperature: {type: float}
      min_temperature: {type: float}
      report: {}
