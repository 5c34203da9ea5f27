gzip >46097h2019.txt.gz <<'END'
#YY  MM DD hh mm WDIR WSPD GST  WVHT   DPD   APD MWD   PRES  ATMP  WTMP  DEWP  VIS  TIDE
#yr  mo dy hr mn degT m/s  m/s     m   sec   sec degT   hPa  degC  degC  degC   mi    ft
2019 01 01 00 00 100  4.0  5.0  1.50 10.00  7.00 280 1020.0   8.0  11.0 999.0 99.0 99.00
END
sample 'dxp format list'
saw '"wave_height":1.5' toa5
prints 46097 dxp convert 46097h2019.txt.gz --config buoys.yaml
