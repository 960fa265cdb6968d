"""Denies a claim with the configuration `mode: denied`, or with a prioritized list."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Review(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        spec = json.dumps(request["object"]["spec"])
        allowed = '"mode": "denied"' not in spec and "firstAvailable" not in spec
        review["response"] = {"uid": request["uid"], "allowed": allowed, "status": {"message": "not here"}}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


threading.Thread(target=HTTPServer(("", 8080), Review).serve_forever).start()
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
server = HTTPServer(("", 8443), Review)
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
