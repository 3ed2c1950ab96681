"""What `packaging/bundle` has put into dist/, used as on a computer without Python."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import openai
import psutil
import pytest
from PyInstaller.archive.readers import CArchiveReader
from PyInstaller.loader.pyimod01_archive import PYZ_ITEM_NSPKG

from fireside.chats.database import Database, database_path
from fireside.chats.reader import ChatReader
from tests import (
    documents,
    foreign_chats,
    foreign_stores,
    mcp_server,
    office_files,
    pictures,
    tiny_vision,
)
from tests.helpers import save_chat
from tests.picture_files import DISPLAY_P3, heic, png_16, rgb_profile

DIST = Path(__file__).parents[2] / "dist"
QUESTION = "What is the capital of France?"


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def saved_messages():
    if not database_path().exists():
        return []
    with closing(Database(database_path())) as database:
        reader = ChatReader(database)
        chats = [reader.chat(each.id) for each in reader.listing()]
        return [node for chat in chats for node in reader.path(chat.id, chat.head, -1)]


class Desktop:
    def __init__(self, environment, cleanup):
        self.environment, self._cleanup = environment, cleanup

    def run(self, *command, **options):
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, **options
        )

    def start(self, *command, **options):
        def end():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

        process = subprocess.Popen(command, env=self.environment, start_new_session=True, **options)
        self._cleanup.callback(end)
        return process

    def emulate(self, processor, program, *arguments):
        """PyInstaller's loader would set these and start itself anew, outside the emulator."""
        prepared = {
            "LD_LIBRARY_PATH": program.with_name("_internal"),
            "_PYI_ARCHIVE_FILE": program,
            "_PYI_PARENT_PROCESS_LEVEL": -1,
        }
        flags = [each for name, value in prepared.items() for each in ("-E", f"{name}={value}")]
        return self.run(shutil.which("qemu-x86_64"), "-cpu", processor, *flags, program, *arguments)

    def xdotool(self, *arguments):
        return self.run(shutil.which("xdotool"), *arguments).stdout.strip()

    def window(self, title):
        """Wait for the window, and give it the keyboard. Return its process."""
        window = until(lambda: self.xdotool("search", "--onlyvisible", "--name", title))
        self.xdotool("windowfocus", "--sync", window)
        return psutil.Process(int(self.xdotool("getwindowpid", window)))

    def ask(self, text):
        count = len(saved_messages())
        self.xdotool("type", text)
        self.xdotool("key", "Return")
        until(lambda: len(nodes := saved_messages()) == count + 2 and nodes[-1].outcome)
        return saved_messages()[-1].text


@pytest.fixture(scope="module")
def display():
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1280x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture
def desktop(display, tmp_path, cleanup):
    kept = {name: os.environ[name] for name in ("FIRESIDE_HOME", "HF_ENDPOINT")}
    return Desktop(kept | {"DISPLAY": display, "HOME": str(tmp_path), "PATH": "/nowhere"}, cleanup)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle") / "Meine Bücher 本"
    folder.mkdir()
    [archive] = DIST.glob("*.tar.xz")
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    yield folder / "Fireside" / "fireside"
    shutil.rmtree(folder)


def test_the_window_replies_and_survives_a_kill(desktop, program, real_model, home):
    home.mkdir()
    (home / "settings.json").write_text('{"version": 1, "sampling": {"temperature": 0}}')
    launcher = desktop.start(program, real_model)
    window = desktop.window("SmolLM2.*Fireside")
    assert "Paris" in desktop.ask(QUESTION)
    assert "Qt6" not in str(psutil.Process(launcher.pid).memory_maps())
    engine = {
        each.path for each in window.memory_maps() if re.search("ggml|llama|python", each.path)
    }
    assert all(path.startswith(str(program.parent)) for path in engine)
    assert sum("libggml-base" in path for path in engine) == 1

    window.kill()
    desktop.window("^Fireside$")
    assert desktop.run(program, real_model).returncode == 0
    desktop.window("SmolLM2.*Fireside")
    assert "Rome" in desktop.ask("And the capital of Italy?")
    desktop.xdotool("key", "ctrl+q")
    assert launcher.wait(60) == 0


def test_the_command_line_has_every_library(desktop, program, scripted, tmp_path, hub):
    (tmp_path / "a.pdf").write_bytes(documents.pdf("Ledger"))
    (tmp_path / "a.txt").write_text("Привет, как твои дела сегодня?", "cp1251")
    files = [each for name in ("a.pdf", "a.txt") for each in ("--attach", name)]
    hub.repositories["owner/tiny"] = {"tiny-Q4_K_M.gguf": scripted("Hello").read_bytes()}
    desktop.environment["HF_ENDPOINT"] = hub.url
    shown = desktop.run(program, "run", "owner/tiny", "Hi", "--show-prompt", *files, cwd=tmp_path)
    assert re.search("Ledger.*Привет", json.loads(shown.stdout)["text"], re.DOTALL)
    assert desktop.run(program, "run", "owner/tiny", "Hi").stdout == "Hello\n"
    assert "not installed" not in desktop.run(program, "doctor", check=True).stdout


@pytest.mark.parametrize("name", office_files.one_of_each())
def test_it_reads_each_format(desktop, program, scripted, tmp_path, name):
    (tmp_path / name).write_bytes(office_files.one_of_each()[name])
    command = ("run", scripted("Hello"), "Hi", "--show-prompt", "--attach", tmp_path / name)
    shown = desktop.run(program, *command, check=True)
    assert name[2:].upper() in json.loads(shown.stdout)["text"].splitlines()


def test_it_chats_about_pictures_of_every_format(desktop, program, tmp_path):
    files = {
        f"a.{kind}": pictures.saved(pictures.drawing(seed=1), kind)
        for kind in ("jpeg", "webp", "gif", "bmp", "tiff", "avif")
    }
    files |= {"a.heic": heic(profile=rgb_profile(DISPLAY_P3)), "a.png": png_16([0x4000])}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    model = tiny_vision.write_scripted(tmp_path / "model", [b"Hello"])
    attached = [each for name in files for each in ("--attach", tmp_path / name)]
    command = (program, "run", model, "What is this?", "--context", "2048", *attached)
    assert desktop.run(*command, check=True).stdout == "Hello\n"
    assert list(Path(desktop.environment["FIRESIDE_HOME"]).rglob("tile-*"))


def test_the_window_has_the_plugin_that_shows_photos(program):
    assert [it.name for it in program.parent.rglob("plugins/imageformats/*")] == ["libqjpeg.so"]


def test_it_serves_another_apps_model_and_imports_chats(desktop, program, scripted, tmp_path):
    desktop.environment["HOME"] = os.environ["HOME"]
    foreign_stores.jan_elsewhere(scripted("Hello"))
    server = desktop.start(program, "serve", "--port", "0", stdout=subprocess.PIPE, text=True)
    with (
        server.stdout,
        openai.OpenAI(base_url=server.stdout.readline().split()[-1], api_key="-") as client,
    ):
        asked = [{"role": "user", "content": "Hi"}]
        chunks = client.chat.completions.create(model="linked", messages=asked, stream=True)
        assert "".join(each.choices[0].delta.content or "" for each in chunks) == "Hello"
    imported = desktop.run(program, "import", foreign_chats.chatgpt(tmp_path))
    assert imported.stdout.startswith("Imported 1 chat.")


@pytest.mark.parametrize(
    ("flag", "source"),
    [("--json-schema", '{"enum": [7], "not": {"const": 8}}'), ("--grammar", 'root ::= "7"')],
)
def test_formats_work_with_their_helper_process(desktop, program, babbler, tmp_path, flag, source):
    (tmp_path / "format").write_text(source)
    reply = json.loads(
        desktop.run(program, "run", babbler, "Hi", "--json", flag, tmp_path / "format").stdout
    )
    assert (reply["text"], reply["valid"]) == ("7", True)


@pytest.fixture
def calling(program, scripted, tmp_path):
    """Return the command that runs these calls, with these servers."""

    def command(servers, *calls):
        made = [{"id": f"c{n}", "name": it[0], "arguments": it[1]} for n, it in enumerate(calls)]
        messages = [{"role": "user", "content": "Go"}, {"role": "assistant", "tool_calls": made}]
        flags = [each for name, _ in calls for each in ("--allow-tool", name)]
        for flag, content in (("messages", messages), ("mcp-config", {"mcpServers": servers})):
            (tmp_path / flag).write_text(json.dumps(content))
            flags += (f"--{flag}", tmp_path / flag)
        return (program, "run", scripted("Done"), "--json", *flags)

    return command


def test_tools_work_over_both_transports_without_our_libraries(desktop, calling, cleanup):
    local = {"local": {"command": sys.executable, "args": mcp_server.config().args}}
    web = {"web": {"url": cleanup.enter_context(closing(mcp_server.HttpServer())).url}}
    for servers, call, result in (
        (local, ("getenv", {"text": "LD_LIBRARY_PATH"}), "unset"),
        (web, ("echo", {"text": "Hello"}), "Hello"),
        (web, ("current_time", {"timezone": "Asia/Tokyo"}), "+09:00"),
    ):
        desktop.environment["PYTHONTZPATH"] = ""  # As on Windows, which has no zone files.
        reply = desktop.run(*calling(servers, call), "--builtin-tool", "all", check=True)
        [step] = json.loads(reply.stdout)["steps"]
        assert (step["status"], result in step["result"]) == ("ok", True), step


def test_no_mcp_server_outlives_a_kill(desktop, calling):
    servers = {"test": {"command": sys.executable, "args": mcp_server.config("stubborn").args}}
    app = psutil.Process(desktop.start(*calling(servers, ("spawn", {}), ("hang", {}))).pid)

    def spawned():
        with suppress(psutil.Error):
            return [it for it in app.children(True) if "time.sleep" in " ".join(it.cmdline())]

    until(lambda: len(spawned() or ()) == 2)
    family = app.children(recursive=True)
    app.kill()
    until(lambda: all(map(mcp_server.is_gone, family)))


def test_code_is_highlighted_and_formulas_are_drawn(desktop, program):
    record, _ = save_chat("Sums", "Hi", "```rust\nfn main() {}\n```\n\n$x^2$")
    page = desktop.run(program, "export", record.id, "--format", "html", check=True).stdout
    assert ("svg" in page, '<span class="k">fn' in page) == (True, True)


@pytest.mark.parametrize(
    ("processor", "variant"),
    [("Haswell-v4", "haswell"), ("IvyBridge", "ivybridge"), ("Nehalem", "sse42")],
)
def test_each_processor_gets_its_own_code(desktop, program, scripted, processor, variant):
    assert desktop.emulate(processor, program, "run", scripted("Hello"), "Hi").stdout == "Hello\n"
    assert re.search(
        f"CPU variant +{variant}", desktop.emulate(processor, program, "doctor").stdout
    )


def test_it_replies_on_the_gpu_and_survives_its_driver(desktop, program, scripted, driver):
    desktop.environment["VK_DRIVER_FILES"] = str(driver)
    command = (program, "run", scripted("Hello"), "Hi", "--json")
    reply = json.loads(desktop.run(*command).stdout)
    assert (reply["text"], reply["gpu"]) == ("Hello", True)

    desktop.environment["TEST_GPU_CRASH"] = "library"
    desktop.environment["FIRESIDE_HOME"] += "-of-another-user"
    result = desktop.run(*command)
    reply = json.loads(result.stdout)
    assert (reply["text"], reply["gpu"]) == ("Hello", False)
    assert "its driver crashed" in desktop.run(program, "doctor").stdout


def test_the_downloads_stay_under_130_megabytes():
    assert max(path.stat().st_size for path in DIST.iterdir() if path.is_file()) < 130_000_000


def test_it_needs_only_libraries_that_the_deb_depends_on(program):
    [deb] = DIST.glob("*.deb")
    depends = subprocess.check_output(["dpkg-deb", "-f", deb, "Depends"], text=True)
    packages = [each.split()[0] for each in depends.split(",")] + ["libgcc-s1"]
    provided = {
        Path(line).name
        for line in subprocess.check_output(["dpkg", "-L", *packages], text=True).split()
    }
    optional = re.compile("gtk3|readline|curses|_uuid|vulkan")
    files = [it for it in program.parent.rglob("*.so*") if not optional.search(it.name)]
    headers = subprocess.check_output(["readelf", "-d", program, *files], text=True)
    needed = set(re.findall(r"NEEDED.*\[(.+)\]", headers))
    assert needed - provided - {it.name for it in files} == set()


def licence_texts(program, part):
    files = (program.with_name("licenses") / part).rglob("*")
    return " ".join(
        " ".join(it.read_text("utf-8", "replace").split()) for it in files if it.is_file()
    )


def test_every_file_and_module_has_the_text_of_its_licence(program):
    lines = (program.with_name("licenses") / "FILES.txt").read_text("utf-8").splitlines()
    owners, inside = dict(line.split("\t") for line in lines), program.with_name("_internal")
    files = [it for it in inside.rglob("*") if it.is_file() and not it.is_symlink()]
    modules = CArchiveReader(str(program)).open_embedded_archive("PYZ.pyz").toc
    with_code = [name for name, (kind, *_) in modules.items() if kind != PYZ_ITEM_NSPKG]
    shipped = {*with_code, *(str(it.relative_to(inside)) for it in files)}
    assert shipped - owners.keys() == set()
    assert [it for it in shipped if owners[it] == "Fireside" and "fireside" not in it] == []
    grant = re.compile(
        "permission (is hereby granted|to use)|redistribution and use|terms and conditions"
        "|public domain",
        re.IGNORECASE,
    )
    parts = set(owners.values()) - {"Fireside"}
    assert [it for it in parts if not grant.search(licence_texts(program, it))] == []


def test_code_and_fonts_inside_other_packages_have_their_licences_too(program):
    for part, *words in (
        ("PySide6_Essentials", "GNU LESSER GENERAL", "GNU GENERAL", "HarfBuzz", "ICU", "PCRE2"),
        ("PySide6_Essentials", "libjpeg-turbo", "Independent JPEG Group"),
        ("libgomp1", "GCC RUNTIME LIBRARY EXCEPTION", "Version 3, 29 June 2007"),
        ("llama.cpp", "The ggml authors", "Mozilla Foundation", "stb_image", "miniaudio"),
        ("pillow", "Secret Labs", "LIBWEBP", "LIBTIFF", "LCMS2", "DAV1D", "Independent JPEG Group"),
        ("pi_heif", "libde265", "GNU LESSER GENERAL", "GNU GENERAL"),
        ("Python", "PYTHON SOFTWARE FOUNDATION LICENSE", "Stefan Krah"),
        ("tqdm", "Mozilla Public License Version 2.0"),
        ("ziamath", "SIL OPEN FONT LICENSE"),
        ("ziafont", "Bitstream Vera"),
        ("firecrawl-anydoc", "Sideguide", "Adobe Glyph List", "Permission is hereby granted"),
        ("turbohtml", "Bernát Gábor", "Mozilla Public License Version 2.0"),
    ):
        assert [it for it in words if it not in licence_texts(program, part)] == [], part
    for folder, part in (
        ("anydoc", "firecrawl-anydoc"),
        ("cryptography", "cryptography"),
        ("llguidance", "llguidance"),
        ("pydantic_core", "pydantic_core"),
        ("rpds", "rpds-py"),
    ):
        [library] = (program.with_name("_internal") / folder).rglob("*.so")
        # Rust leaves the paths of its sources in a library, for the messages of panics.
        crates = re.findall(rb"registry/src/[^/]+/([\w-]+)-\d", library.read_bytes())
        named = set(re.findall(r"[\w-]+", licence_texts(program, part)))
        assert crates
        assert {it.decode() for it in crates} - named == set()


@pytest.mark.skipif(not os.environ.get("FIRESIDE_TEST_INSTALL"), reason="it changes the system")
def test_the_deb_installs_starts_from_its_entry_and_leaves_the_chats(desktop, scripted, cleanup):
    [deb], entry = DIST.glob("*.deb"), Path("/usr/share/applications/fireside.desktop")
    model = scripted("Hello", name="my model")
    cleanup.callback(subprocess.run, ["dpkg", "--purge", "fireside"], capture_output=True)
    subprocess.run(["apt-get", "install", "-q", "-y", "--no-install-recommends", deb], check=True)
    subprocess.run(["desktop-file-validate", entry], check=True)
    desktop.environment["PATH"] = "/usr/bin"
    assert "application/x-gguf" in desktop.run("gio", "info", model).stdout
    assert entry.name in desktop.run("gio", "mime", "application/x-gguf").stdout

    desktop.start("gio", "launch", entry, model)
    window = desktop.window("my model.*Fireside")
    assert desktop.ask("Hi") == "Hello"
    desktop.xdotool("key", "ctrl+q")
    window.wait(60)

    subprocess.run(["dpkg", "--purge", "fireside"], check=True)
    assert not any(map(os.path.lexists, (entry, "/opt/fireside", "/usr/bin/fireside")))
    assert [node.text for node in saved_messages()] == ["Hi", "Hello"]
