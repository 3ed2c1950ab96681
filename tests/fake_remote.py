"""A loopback server with OpenAI's API, which fails in the ways that real ones do."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def call_delta(arguments, name=None, **fields):
    """A piece of a call. `fields` are its `index` and `id`."""
    function = {"arguments": arguments} | ({"name": name} if name else {})
    return delta(tool_calls=[{**fields, "function": function}])


def saying(text):
    """The script of a reply that is only text."""
    return [delta(content=text), delta("stop"), "[DONE]"]


def calling(*calls, text="", finish="tool_calls"):
    """The script of a reply that makes calls, each a name and arguments, as OpenAI streams them.

    Arguments that are a text are sent as they are. With `finish=...` the reply never ends.
    """
    script = [delta(content=text)] if text else []
    for index, (name, arguments) in enumerate(calls):
        whole = arguments if isinstance(arguments, str) else json.dumps(arguments)
        half = len(whole) // 2
        script.append(call_delta("", name, index=index, id=f"call_{index}", type="function"))
        script += [call_delta(piece, index=index) for piece in (whole[:half], whole[half:])]
    return [*script, ...] if finish is ... else [*script, delta(finish), "[DONE]"]


class FakeRemote:
    def __init__(self):
        self.key, self.owner = "", "acme"
        self.script = saying("Hello")
        """Objects and texts to send. A number is a status to fail with; `...` waits for ever."""
        self.scripts = []
        """One for each of the next requests. `script` answers once they are used up."""
        self.listed = {}
        """What else it says of each model."""
        self.routes = {}
        """The answer of each route under /api, where Ollama and LM Studio have their own."""
        self.bodies, self.requests = [], 0
        self.hung_up = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.remote = self
        self.host = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/api/"):
            self._answer_own_api()
        elif self._admits():
            remote = self.server.remote
            models = [{"id": it, "owned_by": remote.owner} | remote.listed for it in ("big", "a&b")]
            self._send(200, json.dumps({"data": models}))

    def do_POST(self):
        remote = self.server.remote
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.startswith("/api/"):
            self._answer_own_api()
            return
        remote.bodies.append(body)
        if not self._admits():
            return
        script = remote.scripts.pop(0) if remote.scripts else remote.script
        if isinstance(status := script[0], int):
            self._send(status, json.dumps({"error": {"message": f"Busy, dear {remote.key}."}}))
            return
        self._send(200, ": a comment\r\n\r\n", "text/event-stream")
        for step in script:
            if step is ...:
                self.rfile.read()
                remote.hung_up.set()
            else:
                text = step if isinstance(step, str) else json.dumps(step, ensure_ascii=False)
                self.wfile.write(f"data: {text}\r\n\r\n".encode())

    def _answer_own_api(self):
        answer = self.server.remote.routes.get(self.path)
        self._send(404 if answer is None else 200, json.dumps(answer or {}))

    def _admits(self):
        remote = self.server.remote
        remote.requests += 1
        if remote.key and self.headers["Authorization"] != f"Bearer {remote.key}":
            self._send(401, "{}")
            return False
        return True

    def _send(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_arguments):
        pass
