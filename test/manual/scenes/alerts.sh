hub '{queues: {orders: {}}, gateways: {east: {}}, channels: {duty: {to: "http://127.0.0.1:8080"}}}'
start hook Serving python3 -u -c 'from http.server import *
class Hook(BaseHTTPRequestHandler):
    def do_POST(self): self.rfile.read(int(self.headers["Content-Length"])); self.send_response(204); self.end_headers()
server = HTTPServer(("127.0.0.1", 8080), Hook); print("Serving"); server.serve_forever()'
dxp send orders stale --ttl 1ms >/dev/null
await prints dead-letters dxp alerts
sample 'dxp alerts test' 'ack 17' 'ack dead-letters'
prints gateway-offline/east dxp alerts silences
prints POST cat /tmp/hook.log
