"""Loopback servers that receive alerts."""

import email
import email.policy
import json
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, body))
        self.server.messages.append(body.get("text"))
        self.server.answering.wait()
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


class _Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.messages.append(email.message_from_bytes(text, policy=email.policy.default))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def _serving(server):
    server.messages, server.daemon_threads = [], True
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def webhook(status=200):
    """Has `url`, `messages` and `requests`. Clearing its `answering` event makes it hang."""
    with _serving(ThreadingHTTPServer(("127.0.0.1", 0), _Webhook)) as server:
        server.status, server.requests, server.answering = status, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/hooks/T0KEN-of-the-hook"
        server.answering.set()
        try:
            yield server
        finally:
            server.answering.set()


@contextmanager
def mailbox():
    with _serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Mail)) as server:
        port = server.server_address[1]
        server.url = f"mailto://127.0.0.1:{port}?from=churn@example.com&to=team@example.com&mode=insecure"
        yield server
