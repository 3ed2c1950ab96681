"""The variables that a server is given, and where its program is found."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mcp.client.stdio import get_default_environment

from fireside.files.paths import expanded
from fireside.tools.mcp.config import ServerConfig, ServerError
from fireside.tools.mcp.secret_values import REFERENCE

_SHELL_SECONDS = 5
# Beside the package's few: what a program needs to download, to open a window, and to speak the
# user's language. The user's other keys, and the paths of our own libraries, stay here.
_INHERITED = re.compile(
    r"LANG|LC_\w+|TZ|TMP|TMPDIR|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|(WAYLAND_)?DISPLAY|XAUTHORITY|XDG_\w+|DBUS_SESSION_BUS_ADDRESS",
    re.IGNORECASE,
)
_COMES_WITH = {"npx": "Node.js", "node": "Node.js", "uvx": "uv", "uv": "uv", "docker": "Docker"}


def expanded_config(config: ServerConfig) -> ServerConfig:
    """Fill in each `${NAME}`, from the server's own variables or else from ours."""
    if lost := [name for name, it in {**config.env, **config.headers}.items() if it is None]:
        raise ServerError(
            f"The keyring is missing or locked, or has lost the value of {lost[0]}. "
            f"Edit {config.name}, and enter the value again."
        )
    env = {name: _filled(value or "", os.environ) for name, value in config.env.items()}
    known = os.environ | env
    # A key that comes from our environment must be known, to be kept out of the log.
    named = {it["name"] for it in REFERENCE.finditer(" ".join([config.url, *config.args]))}
    result = replace(
        config,
        command=_filled(config.command, known),
        cwd=_filled(config.cwd, known),
        env=env | {name: known[name] for name in named if name in known},
        headers={name: _filled(value or "", known) for name, value in config.headers.items()},
    )
    # These are set afterwards, or their keys would be moved out again.
    vars(result).update(
        url=_filled(config.url, known),
        args=tuple(_filled(each, known, may_stay=True) for each in config.args),
    )
    return result


def _filled(text: str, variables: Mapping[str, str], may_stay: bool = False) -> str:
    """In an argument, a name that we do not know may be meant for the program itself."""

    def value(found: re.Match[str]) -> str:
        known = variables.get(found["name"], found["default"])
        if known is None and not may_stay:
            raise ServerError(f"The environment variable {found['name']} is not set.")
        return found[0] if known is None else known

    return REFERENCE.sub(value, text)


def located(config: ServerConfig) -> tuple[str, dict[str, str], Path]:
    """Return the path of a server's program, its whole environment, and its folder."""
    folder = expanded(config.cwd or "~")
    if not os.path.isdir(folder):
        raise ServerError(f"The server's folder {folder} does not exist.")
    own = {
        name.upper() if sys.platform == "win32" else name: value or ""
        for name, value in config.env.items()
    }
    command = os.path.expanduser(config.command)  # noqa: PTH111
    if re.search(r"[/\\]", command):
        command = str(folder / command)
    path = own.get("PATH") or _search_path(command)
    if not (program := shutil.which(command, path=path)):
        if os.path.isfile(command):
            raise ServerError(f"{command} is not a program that can be run.")
        package = _COMES_WITH.get(command, "it")
        raise ServerError(
            f"The program {command} was not found. Install {package}, or give its full path."
        )
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    # A script such as npx looks for its interpreter, which lies beside it.
    path = os.pathsep.join(dict.fromkeys([*path.split(os.pathsep), str(Path(program).parent)]))
    return program, get_default_environment() | inherited | own | {"PATH": path}, folder


def _search_path(command: str) -> str:
    """An app that is started from a menu lacks the folders that the user's shell adds."""
    bundle = getattr(sys, "_MEIPASS", None)
    folders = [it for it in os.get_exec_path() if not (bundle and Path(it).is_relative_to(bundle))]
    path = os.pathsep.join(filter(None, folders))
    if sys.platform == "win32" or ("TERM" in os.environ and shutil.which(command, path=path)):
        return path
    if not shutil.which(command, path=_shell_path()):
        _shell_path.cache_clear()  # It may have been installed since.
    return os.pathsep.join(filter(None, (_shell_path(), path)))


@functools.cache
def _shell_path() -> str:
    script = "echo; echo fireside-path; /usr/bin/printenv PATH"
    # A pipe would be held open by any agent that the shell's profile starts.
    with tempfile.TemporaryFile() as output:
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                [os.environ.get("SHELL") or "/bin/sh", "-i", "-l", "-c", script],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                timeout=_SHELL_SECONDS,
                start_new_session=True,
            )
        output.seek(0)
        found = re.search(rb"^fireside-path\n(.+)", output.read(), re.MULTILINE)
    return os.fsdecode(found[1]) if found else ""
