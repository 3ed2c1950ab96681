import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from unittest import mock

import httpx2
import hypothesis
import keyring as system_keyring
import platformdirs
import pytest

import fireside
from fireside.chats.database import Database, database_path
from fireside.decode.speculative.budget import DraftBudget, DraftPlan
from fireside.embedding import background
from fireside.embedding.choice import SUGGESTED
from fireside.engine.loaded_model import LoadedModel
from fireside.files import keys, other_apps
from fireside.models.inspect import inspect_model
from fireside.native import cpu
from fireside.values.events import ignore_progress
from tests import tiny_models, tiny_vision
from tests.fake_hub import FakeHub
from tests.fake_remote import FakeRemote
from tests.single_tile import with_single_tile
from tests.turns import Turns

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REAL_SEEING_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_REAL_ENDPOINT = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
_OF_OTHER_APPS = (
    *("HF_HOME", "HF_HUB_CACHE", "HF_TOKEN", "LMSTUDIO_HOME", "OLLAMA_MODELS"),
    *("LLAMA_CACHE", "XDG_CACHE_HOME", "XDG_DATA_HOME"),
)

os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
os.environ["QT_QPA_PLATFORM"] = os.environ.get("FIRESIDE_TEST_PLATFORM", "offscreen")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
# A background job ignores these, and so would each process that a test starts and then signals.
for ending in (getattr(signal, name) for name in ("SIGINT", "SIGHUP") if hasattr(signal, name)):
    if signal.getsignal(ending) is signal.SIG_IGN:
        signal.signal(ending, lambda *_: None)


@pytest.fixture(scope="session")
def dead_endpoint():
    """A port of our own that refuses connections."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{port.getsockname()[1]}"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, dead_endpoint):
    """Give each test a data folder of its own, no other app's files, and no network."""
    (user := tmp_path / "user").mkdir()
    for name in ("HOME", "USERPROFILE", "WIN_PD_OVERRIDE_APPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(user))
    for name in _OF_OTHER_APPS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(other_apps, "_OLLAMA_SERVICE", "")
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(user / "token"))
    monkeypatch.setenv("FIRESIDE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_ENDPOINT", dead_endpoint)
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def forgotten_keys(monkeypatch):
    monkeypatch.setattr(keys, "_known", {})


@pytest.fixture(autouse=True)
def usual_priority(monkeypatch):
    """At the lowest priority, a child would wait for as long as the computer is busy."""
    monkeypatch.setattr(background, "_LIMITS", replace(background._LIMITS, priority="usual"))


@pytest.fixture
def keyring(monkeypatch):
    """Stands in for the system's keyring. Without it, there is none."""
    held = {}
    monkeypatch.setattr(system_keyring, "get_password", lambda _, name: held.get(name))
    monkeypatch.setattr(system_keyring, "set_password", lambda _, *pair: held.update([pair]))
    monkeypatch.setattr(system_keyring, "delete_password", lambda _, name: held.pop(name))
    return held


@pytest.fixture
def hub(monkeypatch):
    with closing(FakeHub()) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


def _pull_and_keep(repository):
    """Download and convert a model once, and keep it for later runs."""
    kept = platformdirs.user_cache_path("fireside-tests", appauthor=False)
    with mock.patch.dict(os.environ, FIRESIDE_HOME=str(kept), HF_ENDPOINT=_REAL_ENDPOINT):
        return fireside.pull(repository)


@pytest.fixture(scope="session")
def real_model():
    return _pull_and_keep(REAL_MODEL)


@pytest.fixture(scope="session")
def real_seeing_model(tmp_path_factory):
    return with_single_tile(_pull_and_keep(REAL_SEEING_MODEL), tmp_path_factory.mktemp("smolvlm"))


@pytest.fixture(scope="session")
def real_embedding_model():
    return _pull_and_keep(SUGGESTED.repository)


@pytest.fixture(scope="session")
def babblers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("babblers")
    return {
        kind: tiny_models.write_random(folder / f"{kind}.gguf", kind) for kind in tiny_models.KINDS
    }


@pytest.fixture
def babbler(babblers):
    """A model that never ends its turn."""
    return babblers["attention"]


@pytest.fixture(params=tiny_models.KINDS)
def any_babbler(request, babblers):
    return babblers[request.param]


@pytest.fixture(scope="session")
def seeing_babblers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeing")
    return {kind: tiny_vision.write_seeing(folder / kind, kind) for kind in tiny_vision.KINDS}


@pytest.fixture
def seeing_babbler(seeing_babblers):
    """A model that never ends its turn, with a projector beside it."""
    return seeing_babblers["tiles"]


@pytest.fixture(params=tiny_vision.KINDS)
def any_seeing_babbler(request, seeing_babblers):
    return seeing_babblers[request.param]


@pytest.fixture
def scripted(tmp_path):
    """Write a model that says the given pieces, one token each."""

    def write(*pieces, name="scripted", **options):
        pieces = [each.encode() if isinstance(each, str) else each for each in pieces]
        return tiny_models.write_scripted(tmp_path / f"{name}.gguf", pieces, **options)

    return write


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def load(cleanup):
    """Load a model through the public API."""
    return lambda path, **engine: cleanup.enter_context(
        fireside.load(path, engine=fireside.Engine(**{"threads": 1} | engine))
    )


@pytest.fixture
def load_inner(cleanup):
    """Load a model, with its context in reach."""

    def load_model(path, **engine):
        options = fireside.Engine(**{"threads": 1} | engine)
        model = LoadedModel(inspect_model(path), options, fireside.Cancel(), ignore_progress)
        return cleanup.enter_context(closing(model))

    return load_model


@pytest.fixture
def turns(load_inner, monkeypatch):
    """Load a model whose scheduler is stepped by hand."""
    return lambda path, **engine: Turns(load_inner(path, **engine), monkeypatch)


@pytest.fixture
def eager(monkeypatch):
    """Draft at every chance, however bad the odds, so that most guesses are taken back."""
    monkeypatch.setattr(
        DraftBudget, "plan", lambda _, chance, most, cost=0: DraftPlan(2 + cost, min(most, 5))
    )


@pytest.fixture
def free_ram(monkeypatch):
    """Call it with the bytes of RAM that are to be reported as free from then on."""
    return lambda size: monkeypatch.setattr(cpu, "available_memory", lambda: size)


@pytest.fixture
def database(cleanup):
    return cleanup.enter_context(closing(Database(database_path())))


@pytest.fixture
def remote():
    with closing(FakeRemote()) as server:
        yield server


@pytest.fixture
def llama_server(cleanup):
    program = os.environ.get("FIRESIDE_TEST_LLAMA_SERVER")
    if not program:
        pytest.skip("FIRESIDE_TEST_LLAMA_SERVER does not name a llama-server; .ci/run installs one")

    def launch(model, *flags):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        place = ("--host", "127.0.0.1", "--port", str(port))
        command = [program, "-m", model, "-c", "1024", "-t", "1", *place, *flags]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = cleanup.enter_context(subprocess.Popen(command, **quiet))
        cleanup.callback(process.kill)
        while process.poll() is None:
            with suppress(httpx2.TransportError):
                if httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                    return process, f"127.0.0.1:{port}"
            time.sleep(0.1)
        raise AssertionError("llama-server did not start")

    return launch
