# Formats for the files of some weather services and data loggers.
formats:
  # Deutscher Wetterdienst, Climate Data Center: ten-minute solar radiation.
  dwd-solar:
    extends: dwd-cdc
    fields:
      quality: {from: QN, type: int}
      global_radiation: {from: GS_10, type: float}
      longwave_radiation: {from: LS_10, type: float}

  # Deutscher Wetterdienst, current reports.
  dwd-reports:
    extends: dwd-poi
    fields:
      temp: {from: dry_bulb_temperature_at_2_meter_above_ground, type: float}
      precipitation_6h: {from: precipitation_amount_last_6_hours, type: float}

  # Two Campbell Scientific loggers, each with its own columns and clock.
  toa5-joyce:
    extends: toa5
    zone: UTC
    fields:
      temp: {from: AirTC_Avg, type: float}
      pressure: {from: BV_BP_Avg, type: float}

  toa5-namitambo:
    extends: toa5
    zone: "+02:00"
    fields:
      station: {from: Station_ID}
      temp: {from: AirTempK, type: float}
      pressure_change: {from: BP_Change, type: float}

  # Any such logger whose clock is on UTC: a record for each value.
  toa5-any: {extends: toa5, zone: UTC}

  # GHCN-Daily with a record for every day of the calendar, whether or not it has a value.
  ghcn-calendar:
    extends: ghcn-daily
    empty_groups: keep

  # KNMI hourly: tenths, hours from 1 to 24, and -1 for under 0.05 mm of rain.
  knmi:
    type: csv
    fields:
      station: {from: STN}
      time: {from: [YYYYMMDD, HH], type: time, layout: "%Y%m%d %H", zone: UTC}
      temp: {from: T, type: float, scale: 0.1}
      precipitation: {from: RH, type: decimal, scale: 0.1, map: {-1: 0}}

  # Onset HOBOware. The names in the header hold the logger's serial number and its zone.
  hobo:
    type: csv
    fields:
      number: {from: "#", hidden: true}
      station: {line: header, pattern: 'LGR S/N: (\d+)'}
      offset: {line: header, pattern: 'GMT[-+][\d:]+', hidden: true}
      time: {column: 2, type: time, layout: "%m/%d/%y %I:%M:%S %p", zone_from: offset}
      temp: {column: 3, type: float}
      humidity: {column: 4, type: float}

  # NOAA Local Climatological Data: T is a trace, and s marks a suspect value.
  # Reports of different types may share a time, so the key is station, time and report_type.
  noaa-lcd:
    type: csv
    fields:
      station: {from: STATION}
      time: {from: DATE, type: time, zone: "-05:00"}
      report_type: {from: REPORT_TYPE, occurrence: 1}
      temp: {from: HourlyDryBulbTemperature, type: float, suffix: s}
      precipitation: {from: HourlyPrecipitation, type: decimal, map: {T: 0}, suffix: s}
      visibility: {from: HourlyVisibility, type: float, suffix: [s, V]}

  # Japan Meteorological Agency: the station stands above each element, whose name is repeated
  # above its quality flags.
  jma:
    type: csv
    encoding: shift_jis
    skip: 1
    fields:
      station: {line: header-1, column: 5}
      time: {from: [年, 月, 日, 時], type: time, layout: "%Y %m %d %H", zone: Asia/Tokyo}
      temp: {from: 気温(℃), occurrence: 1, type: float}
      snow_depth: {from: 積雪(cm), occurrence: 1, type: float}

  # Open-Meteo values, logged as JSON Lines.
  weather-log:
    type: jsonl
    fields:
      station: {from: location}
      time: {from: ts, type: time}
      timezone: {hidden: true}
      valid: {from: localTime, type: time, zone_from: timezone}
      temp: {from: temperatureC, type: float}
      wind: {from: windKph, type: float}

  # Instituto Português do Mar e da Atmosfera: times and stations are only keys.
  ipma:
    type: json
    records: "*.*"
    missing: -99
    fields:
      station: {from: $2}
      time: {from: $1, type: time, zone: UTC}
      temp: {from: temperatura, type: float}
      pressure: {from: pressao, type: float}

  # US National Weather Service: the root element is the one record.
  nws-current:
    type: xml
    records: /current_observation
    fields:
      station: {from: station_id}
      time: {from: observation_time_rfc822, type: time, layout: "%a, %d %b %Y %T %z"}
      temp: {from: temp_c, type: float}
      pressure: {from: pressure_mb, type: float}

  # Environment and Climate Change Canada, SWOB-ML: an attribute tells the values apart.
  swob:
    type: xml
    records: //om:Observation
    namespaces: {om: "http://www.opengis.net/om/1.0", gml: "http://www.opengis.net/gml"}
    missing: MSNG
    fields:
      station: {from: './/element[@name="msc_id"]/@value'}
      time: {from: "om:samplingTime//gml:timePosition", type: time}
      temp: {from: './/elements/element[@name="air_temp"]/@value', type: float}
      precipitation: {from: './/elements/element[@name="pcpn_amt_pst1hr"]/@value', type: float}

  # Wageningen University: a workbook that describes the site above its table.
  wageningen:
    type: xlsx
    sheet: ObservedWeather
    skip: 1
    missing: -999
    fields:
      station: {cell: B3}
      date: {from: DAY, type: date, layout: serial}
      max_temp: {from: TMAX, type: float}
      radiation: {from: IRRAD, type: float}
