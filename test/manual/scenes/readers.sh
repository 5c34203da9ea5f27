ln -s "$CHECKOUT/docs" docs
dxp init >/tmp/output 2>&1
dxp convert inbox/001-*.csv --config dxp.yaml --format hourly --to xml >export.xml 2>/tmp/output
sample 'xmllint'
omit 'bufr_dump' 'the tests of internal/convert/command run it on real files'
