"""An MCP server for tests, good and bad. It needs no library, so it starts at once.

Run this file for the stdio transport, with any of the words in `Server.faults` as arguments.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAMES = (
    "echo", "result", "getenv", "hang", "slow", "exit", "huge", "say", "grow", "spawn", "fail",
    "malformed",
)  # fmt: skip
BAD_SCHEMAS = {
    "no_type": {"type": "object", "properties": {"a": {"type": "strin"}}},
    "no_target": {"type": "object", "properties": {"a": {"$ref": "#/lost"}}},
    "no_pattern": {"type": "object", "properties": {"a": {"type": "string", "pattern": "("}}},
    "no_properties": {"type": "object", "properties": ["a"]},
    "no_object": {"type": "array"},
    "no_schema": "text",
}
_PAGE = 4


def config(*faults, name="test", **fields):
    from fireside.tools.mcp.config import ServerConfig

    return ServerConfig(name, sys.executable, ("-S", __file__, *faults), **fields)


def is_gone(process):
    import psutil

    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _text(text):
    return {"content": [{"type": "text", "text": text}]}


class Server:
    def __init__(self, faults=()):
        self.faults = faults
        """Any of: silent, junk, flood, stubborn, endless-list, broken, one-tool, bad-tools."""
        self.names, self.cancelled, self.calls = list(NAMES), [], []

    def answer(self, message):
        """Yield the messages that answer one, or the bytes of one that is too long to hold."""
        method, params = message.get("method"), message.get("params", {})
        if method == "notifications/cancelled":
            self.cancelled.append(params["requestId"])
            print("cancelled", file=sys.stderr, flush=True)
        if "id" not in message or "silent" in self.faults:
            return
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        if method == "initialize":
            about = {"serverInfo": {"name": "test", "version": "1"}, "capabilities": {"tools": {}}}
            yield reply | {"result": about | {"protocolVersion": "2025-06-18"}}
        elif method == "tools/list":
            yield reply | {"result": self._page(int(params.get("cursor", 0)))}
        elif method == "tools/call" and params["name"] != "fail":
            self.calls.append(params["name"])
            yield from self._call(reply, params, **params["arguments"])
        else:
            yield reply | {"error": {"code": -32601, "message": "No can do"}}

    def _page(self, start):
        if "one-tool" in self.faults:  # With no arguments, so that any model calls it well.
            schema = {"type": "object", "properties": {}, "additionalProperties": False}
            return {"tools": [{"name": "echo", "inputSchema": schema}]}
        if "bad-tools" in self.faults:
            bad = [{"name": name, "inputSchema": each} for name, each in BAD_SCHEMAS.items()]
            return {"tools": [*bad, {"name": "echo", "outputSchema": 3}]}
        about = {
            "description": os.environ.get("ABOUT", "A tool"),
            "inputSchema": {"type": "object"},
        }
        page = {"tools": [{"name": each} | about for each in self.names[start : start + _PAGE]]}
        has_more = start + _PAGE < len(self.names) or "endless-list" in self.faults
        return page | ({"nextCursor": str(start + _PAGE)} if has_more else {})

    def _call(self, reply, params, text="", result=None):
        def notice(method, **params):
            return {"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}

        match params["name"]:
            case "hang":
                print("hanging", file=sys.stderr, flush=True)
                return
            case "exit":
                print("Out of cheese", file=sys.stderr, flush=True)
                os._exit(3)
            case "huge":
                yield from (b'{"result":{"content":[{"type":"text","text":"', *[b"x" * 10**6] * 100)
                return
            case "slow":
                for step in range(int(text)):
                    time.sleep(0.1)
                    token = params["_meta"]["progressToken"]
                    yield notice("progress", progressToken=token, progress=step)
            case "say":
                print(f"\x1b[31mstderr {text}\x1b[0m", file=sys.stderr, flush=True)
                yield notice("message", level="warning", data=text)
            case "grow":
                self.names.append(text)
                yield notice("tools/list_changed")
        yield reply | {"result": _text(_said(params["name"], text)) if result is None else result}


def _said(tool, text):
    if tool == "malformed":
        return "Cut \ud83d"
    if tool == "spawn":
        return json.dumps([os.getpid(), *_children()])
    return os.environ.get(text, "unset") if tool == "getenv" else text


def _children():
    """Start one that has left our process group, and one that has dropped our environment."""
    command = [sys.executable, "-S", "-c", "import time; time.sleep(300)"]
    return [
        subprocess.Popen(command, **each).pid for each in ({"start_new_session": 1}, {"env": {}})
    ]


def _encoded(answer, before=b"", after=b"\n"):
    return answer if isinstance(answer, bytes) else before + json.dumps(answer).encode() + after


class HttpServer(ThreadingHTTPServer):
    """Answers as events or as plain JSON. Set `status` to have it refuse."""

    def __init__(self, kind="text/event-stream"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.mcp, self.kind, self.status, self.seen = Server(), kind, 200, []
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.encoding = "identity"
        self.is_closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.is_closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        server.seen.append((self.path, self.headers))
        is_events = server.kind == "text/event-stream"
        with suppress(OSError):
            self.send_response(server.status if "id" in message else 202)
            self.send_header("content-type", server.kind)
            self.send_header("content-encoding", server.encoding)
            self.send_header("mcp-session-id", "one")
            self.end_headers()
            if server.status != 200:
                return
            for count, each in enumerate(server.mcp.answer(message)):
                if is_events and isinstance(each, bytes) and count == 0:
                    self.wfile.write(b"data: ")
                self.wfile.write(
                    _encoded(each, b"data: ", b"\n\n") if is_events else _encoded(each)
                )
            if message.get("params", {}).get("name") == "hang":
                server.is_closed.wait()

    def log_message(self, *_):
        pass


def _serve_stdio(faults):
    server, out = Server(faults), sys.stdout.buffer
    if "broken" in faults:
        sys.exit(f"The key {os.environ.get('KEY')} is wrong")
    if "stubborn" in faults:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "flood" in faults:
        out.write(b"y\n" * 3000)
        sys.stderr.write("z" * 200_000 + "\n" + "n\n" * 3000)
    for line in sys.stdin.buffer:
        if "junk" in faults:
            out.write(b'Listening \xff\r\n\n{"not": "ours"}\n[1]\nWorking... ')
        for each in server.answer(json.loads(line)):
            out.write(_encoded(each))
            out.flush()
    if "stubborn" in faults:
        time.sleep(300)


if __name__ == "__main__":
    _serve_stdio(sys.argv[1:])
