"""Serves the current folder over HTTP and HTTPS, is a proxy too, and logs each request."""

import base64
import http.server
import socket
import ssl
import threading
import time
import urllib.parse


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        print("GET", self.path, flush=True)
        if self.path.startswith("http://"):
            print("PROXIED", self.headers["Proxy-Authorization"], flush=True)
            self.path = urllib.parse.urlsplit(self.path).path
        _, trick, rest = self.path.partition("/-")
        trick, _, name = rest.partition("/")
        locations = {
            "moved": f"/{name}",
            "up": f"../nowhere/../{name.replace('_', ' ')}",
            "plain": f"http://127.0.0.1:{plain.server_port}/{name}",
        }
        if trick in locations:
            self.send_response(302)
            self.send_header("Location", locations[trick])
            self.end_headers()
        elif ".." in self.path:
            self.send_error(400)
        elif trick in ("stalled", "cut"):
            self.send_response(200)
            self.send_header("Content-Length", "100")
            self.end_headers()
            self.wfile.write(b"part")
            time.sleep(600 if trick == "stalled" else 0)
        elif trick and self.headers["Authorization"] != "Basic " + base64.b64encode(b"ann:s3@cret").decode():
            self.send_error(401)
        else:
            self.path = name or self.path
            super().do_GET()

    def do_CONNECT(self) -> None:
        print("CONNECT", flush=True)
        with socket.create_connection(("127.0.0.1", secure.server_port)) as upstream:
            self.send_response(200)
            self.end_headers()
            threading.Thread(target=relay, args=(self.connection, upstream), daemon=True).start()
            relay(upstream, self.connection)

    def log_message(self, *_: object) -> None:
        pass


def relay(source: socket.socket, sink: socket.socket) -> None:
    while data := source.recv(65536):
        sink.sendall(data)


plain, secure = (http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert.pem", "key.pem")
secure.socket = context.wrap_socket(secure.socket, server_side=True)
threading.Thread(target=secure.serve_forever, daemon=True).start()
print(plain.server_port, secure.server_port, "serving", flush=True)
plain.serve_forever()
