text 'publications:' >dxp.yaml
export PARTNER_PASSWORD=secret MAIL_PASSWORD=secret
dxp serve --apply dxp.yaml
dxp send topic/bulletins fair -p region=east >/dev/null
sample 'dxp publish morning'
saw morning
await grep -rq fair /srv/out
