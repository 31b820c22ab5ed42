"""A webhook and a mail server on loopback. Each accepts, refuses or stalls, as its `mode` says."""

import asyncio
import email
import email.policy
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from broker import free_port

SECRET = "s3cr3t-in-the-address"


class Receiver:
    def __init__(self):
        self.mode = "accept"
        self.accepted = []  # (title, body)
        self.offered = []  # the same, accepted or not

    def take(self, title, body):
        mode = "refuse" if "poison" in title else self.mode
        self.offered.append((title, body))
        if mode == "accept":
            self.accepted.append((title, body))
        return mode

    def ids(self):
        return [re.findall(r"id: (\w+)", body)[-1] for _, body in self.accepted]


class Webhook(Receiver):
    def __enter__(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                receiver.last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                mode = receiver.take(receiver.last["title"], receiver.last["message"])
                if mode == "stall":
                    receiver.closed.wait(60)
                    return
                self.send_response(200 if mode == "accept" else 503)
                self.end_headers()
                self.wfile.write(self.path.encode())  # as some services quote the address in an error

            def log_message(self, *_):
                pass

        self.closed = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"json://127.0.0.1:{self.server.server_port}/{SECRET}?rto=2"
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.server.shutdown()
        self.server.server_close()


class Mail(Receiver):
    def __enter__(self):
        port = free_port()
        self.server = Controller(self, "127.0.0.1", port, server_hostname="localhost", ready_timeout=60)
        self.address = f"mailto://127.0.0.1:{port}?from={SECRET}@example.org&to=desk@example.org&cto=2"
        self.server.start()
        return self

    def __exit__(self, *_):
        self.server.stop()

    async def handle_DATA(self, server, session, envelope):
        self.last = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mode = self.take(self.last["Subject"], self.last.get_body(("plain",)).get_content())
        if mode == "stall":
            await asyncio.sleep(60)
        return "250 OK" if mode == "accept" else "451 Try later"
