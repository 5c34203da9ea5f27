# NOAA ISD-Lite: hourly values of one station, which only the file's name gives (725300-94846-2016.gz).
# Units are °C, hPa, degrees, m/s and mm. A trace of precipitation is 0, with its flag set.
formats:
  isd-lite:
    type: whitespace
    header: none
    missing: -9999
    zone: UTC
    fields:
      station: {take: file.name, pattern: '^([0-9A-Za-z]{6}(?:-\d{5})?)-\d{4}'}
      time: {column: [1, 2, 3, 4], type: time, layout: "%Y %m %d %H", required: true}
      temperature: {column: 5, type: float, scale: 0.1}
      dew_point: {column: 6, type: float, scale: 0.1}
      sea_level_pressure: {column: 7, type: float, scale: 0.1}
      wind_direction: {column: 8, type: int}
      wind_speed: {column: 9, type: float, scale: 0.1}
      sky_cover: {column: 10, type: int}
      precipitation_1h: {column: 11, type: float, scale: 0.1, map: {-1: 0}}
      precipitation_6h: {column: 12, type: float, scale: 0.1, map: {-1: 0}}
      written_1h: {column: 11, type: int, hidden: true}
      written_6h: {column: 12, type: int, hidden: true}
      trace_1h: {expr: "written_1h == -1", type: bool}
      trace_6h: {expr: "written_6h == -1", type: bool}
