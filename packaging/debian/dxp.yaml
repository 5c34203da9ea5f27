# The configuration of the service dxp. After a change, run:
#   dxp apply /etc/dxp/dxp.yaml --profile /var/lib/dxp/admin.json
#
# A relative path starts at this folder, which the service cannot write to. So give folders and
# SQLite files absolute paths, such as /srv/dxp/inbox. Secrets belong in dxp.env.
# The manual is in /usr/share/doc/dxp.

queues: {}
apps: {}
