"""Starting, asking and stopping each contestant. All listen on loopback only."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import httpx2
import psutil
from peers_protocol import CONTEXT, Answer, Ask

CHATML = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
    "<|im_start|>assistant\n"
)


class Contestant(ABC):
    process: subprocess.Popen[str]

    def __init__(self, name: str, model: Path, threads: int, home: Path) -> None:
        """With 0 `threads`, the window and llama-server choose their own threads and context."""
        self.name, self.model, self.threads, self.home = name, model, threads, home
        self.peak_bytes = 0

    @abstractmethod
    def start(self) -> None:
        """Return once the model is loaded."""

    @abstractmethod
    def ask(self, ask: Ask) -> Answer: ...

    def stop(self) -> None:
        self.note_memory()
        children = psutil.Process(self.process.pid).children(recursive=True)
        if self.process.stdin:
            self.process.communicate()
        else:
            self.process.terminate()
            self.process.wait()
        for child in children:
            with suppress(psutil.Error):
                child.kill()

    def note_memory(self) -> None:
        """Add up each process's own peak, as Linux keeps it."""
        root = psutil.Process(self.process.pid)
        statuses = (
            Path(f"/proc/{it.pid}/status").read_text() for it in (root, *root.children(True))
        )
        peaks = (int(each) for status in statuses for each in re.findall(r"VmHWM:\s*(\d+)", status))
        self.peak_bytes = max(self.peak_bytes, 1024 * sum(peaks))


class Scripted(Contestant):
    """A script that speaks `peers_protocol`. It gets the Fireside of its own checkout."""

    def __init__(self, script: Path, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._script = script

    def start(self) -> None:
        platform = {} if os.environ.get("DISPLAY") else {"QT_QPA_PLATFORM": "offscreen"}
        sources = (self._script.parents[1] / each for each in ("backend", "gui", "resources"))
        own = {"FIRESIDE_HOME": str(self.home), "PYTHONPATH": os.pathsep.join(map(str, sources))}
        self.process = subprocess.Popen(
            [sys.executable, self._script, self.model, str(self.threads)],
            env=os.environ | platform | own,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._line()

    def ask(self, ask: Ask) -> Answer:
        print(json.dumps(asdict(ask)), file=self.process.stdin, flush=True)
        return Answer(**json.loads(self._line()))

    def _line(self) -> str:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise SystemExit(f"{self.name} has ended.")
        return line


class Server(Contestant):
    def _launch(
        self, command: Callable[[int], tuple[list[Any], dict[str, str]]], health: str
    ) -> None:
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        arguments, variables = command(port)
        self._environment = os.environ | variables
        quiet = subprocess.DEVNULL
        self.process = subprocess.Popen(
            arguments, env=self._environment, stdout=quiet, stderr=quiet, text=True
        )
        self.url = f"http://127.0.0.1:{port}"
        self._http = httpx2.Client(base_url=self.url, timeout=900, trust_env=False)
        while self.process.poll() is None:
            with suppress(httpx2.TransportError):
                if self._http.get(health).is_success:
                    return
            time.sleep(0.05)
        raise SystemExit(f"{self.name} did not start.")

    def _stream(self, route: str, body: dict[str, Any], piece: Callable[[Any], str]) -> Answer:
        began, first, text = time.perf_counter(), 0.0, ""
        with self._http.stream("POST", route, json=body | {"stream": True}) as response:
            response.raise_for_status()
            for line in response.iter_lines():
                if (line := line.removeprefix("data: ")).startswith("{"):
                    text += piece(json.loads(line))
                    first = first or (time.perf_counter() - began if text else 0)
        return Answer(text, first, time.perf_counter() - began)


class OpenAiServer(Server):
    def ask(self, ask: Ask) -> Answer:
        body = {"messages": ask.messages(), "max_tokens": ask.tokens, **ask.sampling()}
        if ask.schema:
            body["response_format"] = {"type": "json_schema", "json_schema": {"schema": ask.schema}}
        return self._stream(
            "/v1/chat/completions", body, lambda it: it["choices"][0]["delta"].get("content") or ""
        )


class LlamaServer(OpenAiServer):
    def __init__(self, program: Path, flags: Sequence[str], *arguments: Any) -> None:
        super().__init__(*arguments)
        settings = ("-c", str(CONTEXT), "-t", str(self.threads)) if self.threads else ()
        self._command = [program, "-m", self.model, *settings, *flags]

    def start(self) -> None:
        self._launch(lambda port: ([*self._command, "--port", str(port)], {}), "/health")


class FiresideServer(OpenAiServer):
    def start(self) -> None:
        command = [sys.executable, "-m", "fireside_gui", "serve", self.model]
        command += ["--context", str(CONTEXT), "--threads", str(self.threads)]
        home = {"FIRESIDE_HOME": str(self.home)}
        self._launch(lambda port: ([*command, "--port", str(port)], home), "/v1/models")


class Ollama(Server):
    def __init__(self, program: Path, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._program = program
        self._options = {"num_ctx": CONTEXT, "num_thread": self.threads}

    def start(self) -> None:
        def command(port: int) -> tuple[list[Any], dict[str, str]]:
            own = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_MODELS": str(self.home / "models")}
            rest = {"HOME": str(self.home), "OLLAMA_NO_CLOUD": "1", "OLLAMA_KEEP_ALIVE": "-1"}
            return [self._program, "serve"], own | rest

        self.home.mkdir(exist_ok=True)
        self._launch(command, "/api/version")
        if not (recipe := self.home / "Modelfile").exists():
            recipe.write_text(f'FROM "{self.model}"\nTEMPLATE """{CHATML}"""\n')
            create = [self._program, "create", "model", "-f", recipe]
            subprocess.run(
                list(map(str, create)), env=self._environment, capture_output=True, check=True
            )
        self._http.post(
            "/api/chat", json={"model": "model", "options": self._options}
        ).raise_for_status()

    def ask(self, ask: Ask) -> Answer:
        options = self._options | ask.sampling() | {"num_predict": ask.tokens}
        body = {
            "model": "model",
            "messages": ask.messages(),
            "options": options,
            "format": ask.schema,
        }
        return self._stream("/api/chat", body, lambda it: it["message"]["content"])
