"""A loopback server that speaks as much of the Hugging Face hub's protocol as a download needs."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34


class FakeHub:
    def __init__(self):
        self.repositories = {}
        self.gated = set()
        self.requests = []
        self.transfers = []  # The name and first byte of each file sent.
        self.drop_after = None  # Bytes, after which each transfer breaks off.
        self.hold_after = None  # Bytes, after which a transfer waits for `release`.
        self.release = threading.Event()
        self.corrupts = False
        self.honours_ranges = True
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.release.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server.hub, unquote(urlsplit(self.path).path)
        hub.requests.append((path, self.headers))
        prefix, repository, rest = re.match(r"(/api/models|/cdn)?/([^/]+/[^/]+)(.*)", path).groups()
        files = hub.repositories.get(repository)
        if files is None:
            self._answer(401, headers={"X-Error-Code": "RepoNotFound"})
        elif prefix == "/cdn":
            self._send_file(hub, rest[1:], files[rest[1:]])
        elif prefix and rest.startswith("/tree/"):
            self._answer(200, json.dumps([_entry(*each) for each in files.items()]).encode())
        elif prefix:
            self._answer(200, json.dumps({"id": repository, "sha": COMMIT}).encode())
        elif repository in hub.gated:
            self._answer(401, headers={"X-Error-Code": "GatedRepo"})
        else:
            name = rest.removeprefix(f"/resolve/{COMMIT}/")
            self._answer(302, headers={"Location": f"/cdn/{repository}/{name}"})

    def _send_file(self, hub, name, content):
        asked = re.match(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(asked[1]) if asked and hub.honours_ranges else 0
        hub.transfers.append((name, start))
        body = (content[::-1] if hub.corrupts else content)[start:]
        self._answer(206 if start else 200, length=len(body))
        try:
            if hub.hold_after is not None:
                self.wfile.write(body[: hub.hold_after])
                body = body[hub.hold_after :]
                hub.release.wait()
            self.wfile.write(body[: hub.drop_after])
        except ConnectionError:
            pass  # The client cancelled.

    def _answer(self, status, body=b"", headers=None, length=None):
        self.send_response(status)
        for name, value in ({"Content-Length": length or len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments):
        pass


def _entry(name, content):
    digest = hashlib.sha256(content).hexdigest()
    large = {"oid": digest, "size": len(content), "pointerSize": 134}
    return {"type": "file", "path": name, "size": len(content), "oid": digest[:40], "lfs": large}
