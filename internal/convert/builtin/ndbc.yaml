# NOAA National Data Buoy Center, standard meteorological data: the yearly files since 1970, and
# the real-time ones. Only the file's name gives the station (46097h2019.txt.gz, 46097.txt).
# Units are degrees, m/s, m, s, hPa, °C, nautical miles and, for the tide, feet.
formats:
  ndbc:
    type: whitespace
    skip: 1
    missing: MM
    zone: UTC
    aliases: {YYYY: YY, WD: WDIR, BAR: PRES}
    fields:
      station: {expr: upper(file.name), pattern: '^([0-9A-Z]{5})(?:[0-9A-Z]\d{4}[0-9A-Z]*)?(?:[^0-9A-Z]|$)'}
      hour: {from: [YY, MM, DD, hh], hidden: true}
      minute: {from: mm, optional: true, default: "00", hidden: true}
      time: {take: [hour, minute], type: time, layout: ["%Y %m %d %H %M", "%y %m %d %H %M"], required: true}
      wind_direction: {from: WDIR, type: int, missing: 999}
      wind_speed: {from: WSPD, type: float, missing: 99}
      gust: {from: GST, type: float, missing: 99}
      wave_height: {from: WVHT, type: float, missing: 99}
      dominant_period: {from: DPD, type: float, missing: 99}
      average_period: {from: APD, type: float, missing: 99}
      wave_direction: {from: MWD, type: int, missing: 999}
      pressure: {from: PRES, type: float, missing: 9999}
      temperature: {from: ATMP, type: float, missing: 999}
      water_temperature: {from: WTMP, type: float, missing: 999}
      dew_point: {from: DEWP, type: float, missing: 999}
      visibility: {from: VIS, type: float, missing: 99}
      pressure_tendency: {from: PTDY, type: float, missing: 99, optional: true}
      tide: {from: TIDE, type: float, missing: 99, optional: true}
