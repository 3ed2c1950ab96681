"""A loopback server that speaks as much of the Hugging Face hub's protocol as Fireside needs."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

COMMIT = "c0ffee" + "0" * 34


class FakeHub:
    def __init__(self):
        self.repositories = {}
        self.gated = set()
        self.facts = {}  # By repository: its own downloads, likes, trendingScore or createdAt.
        self.token = "hf_right"
        self.has_agreed = True  # Whether its owner has accepted the terms of the gated ones.
        self.limits = {}  # The next request with this in its path must wait so many seconds.
        self.on_transfer = id
        self.requests = []
        self.transfers = []  # The name and first byte of each file sent.
        self.drop_after = None  # Bytes, after which each transfer breaks off.
        self.hold_after = None  # Bytes, after which a transfer waits for `release`.
        self.release = threading.Event()
        self.corrupts = False
        self.honours_ranges = True
        self.has_only_main = False  # Like a mirror that lags behind the commit that it names.
        # As on the real hub, the files come from another host than the API.
        self._servers = [ThreadingHTTPServer(("127.0.0.1", 0), _Handler) for _ in range(2)]
        self.url, self.cdn = (f"http://127.0.0.1:{each.server_port}" for each in self._servers)
        for server in self._servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.release.set()
        for server in self._servers:
            server.shutdown()
            server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server.hub, unquote(urlsplit(self.path).path)
        hub.requests.append((path, self.headers))
        query = dict(parse_qsl(urlsplit(self.path).query))
        if limited := next((part for part in hub.limits if part in path), None):
            self._answer(429, headers={"RateLimit": f'"api";r=0;t={hub.limits.pop(limited)}'})
        elif self.headers["Authorization"] not in (None, f"Bearer {hub.token}"):
            self._answer(401)
        elif path == "/api/models":
            found = [
                _info(hub, name)
                | ({"siblings": [{"rfilename": it} for it in files]} if query.get("full") else {})
                for name, files in hub.repositories.items()
                if query["search"] in name and any(it.endswith(query["filter"]) for it in files)
            ]
            found.sort(key=lambda info: info[query["sort"]], reverse=True)
            self._page(found, int(query["limit"]), path, query)
        else:
            self._from_repository(hub, path, query)

    def _page(self, entries, size, path, query):
        start = int(query.get("cursor", 0))
        more = f"{self.server.hub.url}{path}?{urlencode(query | {'cursor': start + size})}"
        link = {"Link": f'<{more}>; rel="next"'} if start + size < len(entries) else {}
        self._answer(200, json.dumps(entries[start : start + size]).encode(), link)

    def _from_repository(self, hub, path, query):
        prefix, repository, rest = re.match(r"(/api/models|/cdn)?/([^/]+/[^/]+)(.*)", path).groups()
        files = hub.repositories.get(repository)
        if files is None:
            self._answer(401, headers={"X-Error-Code": "RepoNotFound"})
        elif hub.has_only_main and COMMIT in rest:
            self._answer(404)
        elif prefix == "/cdn":
            self._send_file(hub, rest[1:], files[rest[1:]])
        elif prefix and rest.startswith("/tree/"):
            self._page([_entry(*each) for each in files.items()], 4, path, query)
        elif prefix:
            self._answer(200, json.dumps(_info(hub, repository)).encode())
        elif repository in hub.gated and not (self.headers["Authorization"] and hub.has_agreed):
            self._answer(
                403 if self.headers["Authorization"] else 401, headers={"X-Error-Code": "GatedRepo"}
            )
        elif (name := re.sub(f"^/resolve/({COMMIT}|main)/", "", rest)) not in files:
            self._answer(404, headers={"X-Error-Code": "EntryNotFound"})
        else:
            self._answer(302, headers={"Location": f"{hub.cdn}/cdn/{repository}/{name}"})

    def _send_file(self, hub, name, content):
        asked = re.match(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(asked[1]) if asked and hub.honours_ranges else 0
        hub.transfers.append((name, start))
        hub.on_transfer(name)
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


def _info(hub, name):
    gated = "auto" if name in hub.gated else False
    facts = {
        "downloads": 7,
        "likes": 1,
        "trendingScore": 0,
        "createdAt": "2026-03-02T10:00:00.000Z",
    }
    info = {"id": name, "sha": COMMIT, "gated": gated, "tags": ["license:mit"]}
    return info | facts | hub.facts.get(name, {})


def _entry(name, content):
    digest = hashlib.sha256(content).hexdigest()
    large = {"oid": digest, "size": len(content), "pointerSize": 134}
    return {"type": "file", "path": name, "size": len(content), "oid": digest[:40], "lfs": large}
