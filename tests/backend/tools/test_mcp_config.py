"""Pasting, storing and trusting MCP servers."""

import json
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fireside.files import keys
from fireside.tools.mcp.config import ServerConfig
from fireside.tools.mcp.environment import expanded_config
from fireside.tools.mcp.pasted import parse_servers
from fireside.tools.mcp.store import ServerStore
from fireside.values.errors import InputError, StorageError

KEY = "sk-very-secret"
ENTRY = '{"command": "npx", "args": ["-y", "@acme/files@1.2", "8.10"]}'
FILES = ServerConfig("files", "npx", ("-y", "@acme/files@1.2", "8.10"))
WHOLE = f'{{"mcpServers": {{"files": {ENTRY}}}}}'


@pytest.mark.parametrize(
    "text",
    [
        WHOLE,
        f'{{"servers": {{"files": {ENTRY}}}, "inputs": []}}',
        f'{{"editor.fontSize": 12, "mcp": {{"servers": {{"files": {ENTRY}}}}}}}',
        f'{{"files": {ENTRY}}}',
        f'// From the README\n"files": {ENTRY},',
        f'"mcpServers": {{"files": {ENTRY}}} // the end',
        f"\ufeffAdd this:\r\n```json\r\n{WHOLE}\r\n```\r\nThen restart.",
        ENTRY,
        f"{ENTRY},",
        f"[{ENTRY}]",
        WHOLE.replace(" ", "\xa0"),
        WHOLE.replace('"', "”"),
        WHOLE.replace('"8.10"]', "8.10, /* port */],"),
        "{files: {type: 'stdio', command: 'npx -y @acme/files@1.2 8.10', env: null}}",
        '{"mcp": {"files": {"type": "local", "command": ["npx", "-y", "@acme/files@1.2", 8.10]}}}',
    ],
)
def test_each_usual_way_to_paste_gives_the_same_server(text):
    assert parse_servers(text) == [FILES]


def test_addresses_paths_and_values_are_read():
    servers = {
        "a": {"serverUrl": "https://a.example/mcp", "headers": {"X-Key": f" {KEY}\n"}},
        "b": {"command": "C:\\Program Files\\b.exe", "env": {"N": 2, "ON": True}, "cwd": "~"},
        "mcp": {"type": "streamable-http", "url": "http://localhost:1/mcp"},
    }
    assert parse_servers(json.dumps({"mcpServers": servers})) == [
        ServerConfig("a", url="https://a.example/mcp", headers={"X-Key": KEY}),
        ServerConfig("b", "C:\\Program Files\\b.exe", env={"N": "2", "ON": "true"}, cwd="~"),
        ServerConfig("mcp", url="http://localhost:1/mcp"),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "names no server"),
        ('{"mcpServers": {}}', "names no server"),
        (f'{{"a": {{"command": "x"\n "env": {{"K": "{KEY}"}}}}}}', "not valid JSON at line 2"),
        ('{"a": {"command": "x", "args": ["C:\\new\\tools"]}}', "single backslashes"),
        ('{"a": {"command": "x", "args": ["--in=D:\\Users"]}}', "single backslashes"),
        ('{"a": {"type": "sse", "url": "http://a/sse"}}', "old SSE transport"),
        ('{"a": {"type": "ws", "url": "http://a"}}', 'must be "stdio" or "http"'),
        (f'{{"a": {{"url": "a.example/{KEY}"}}}}', "begins with http://"),
        ('{"a": {"url": "http://a", "command": "x"}}', "both a command and a url"),
        ('{"mcpServers": {"a": {"args": []}}}', "a needs a command"),
        ('{"mcpServers": {"a": "npx"}}', "must be an object"),
        ('{"a": {"command": "x", "args": [{}]}}', "must be text"),
        ('{"a": {"command": "x \'y"}}', "never closed"),
        (f'{{"a": {{"command": "x", "env": ["K={KEY}"]}}}}', "must be an object"),
        (f'{{"a": {{"command": "x", "env": {{"K={KEY}": ""}}}}}}', "no variable can have"),
        (f'{{"a": {{"url": "http://a", "headers": {{"K": "{KEY}\\nB"}}}}}}', "no header has"),
        ('{"a": {"command": "x", "env": {"K": "${input:key}"}}}', "only an editor fills in"),
        ('{"a": {"command": "x", "envFile": ".env"}}', "does not read the envFile"),
        ('{"a": {"command": "x"}, "a": {"command": "y"}}', "twice"),
        ('{"builtin": {"command": "x"}}', "Choose another"),
        pytest.param("[" * 5000, "nested too deeply", id="deep"),
        pytest.param(" " * 100_001, "over the limit", id="long"),
    ],
)
def test_what_is_wrong_is_named_without_quoting_a_key(text, words):
    with pytest.raises(InputError, match=words) as raised:
        parse_servers(text)
    assert KEY not in str(raised.value)


_WORDS = st.sampled_from(["mcpServers", "command", "args", "env", "url", "name", "cwd", "http://a"])
_JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=4) | _WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_WORDS, inner, max_size=4),
    max_leaves=8,
)


@given(st.dictionaries(_WORDS, _JSON, max_size=4))
def test_any_json_gives_servers_or_a_message(value):
    try:
        servers = parse_servers(json.dumps(value))
    except InputError:
        return
    assert servers
    assert all(each.description for each in servers)


@pytest.mark.skipif(sys.platform == "win32", reason="it quotes in another way")
def test_the_description_shows_all_but_keys():
    env = {"NODE_OPTIONS": "-r x.js", "API_KEY": KEY, "DB": f"pg://me:{KEY}@db", "KEPT": None}
    config = ServerConfig("a", "sh", ("-c", "KEY=1; rm x\n\u202e\u3164"), env, cwd="/tmp")
    assert config.description.splitlines() == [
        "sh -c 'KEY=1; rm x\\n\\u202e\\u3164'",
        "Folder: /tmp",
        "NODE_OPTIONS=-r x.js",
        "API_KEY=•••",
        "DB=pg://me:•••@db",
        "KEPT=•••",
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {"command": "x", "env": {"ANY": f" é\n{KEY}", "EMPTY": ""}},
        {"command": "x", "args": ("--api-key", KEY, f"--token={KEY}", "-e", f"GH_TOKEN={KEY}")},
        {"command": "x", "args": (f"postgres://me:{KEY}@db/x", f"Authorization: Bearer {KEY}")},
        {"url": f"https://a.example/mcp?x=1&apiKey={KEY}", "headers": {"X": KEY}},
    ],
)
def test_keys_go_to_the_keyring_and_come_back(fields, keyring, home):
    config = ServerConfig("a", **fields)
    assert ServerStore().save(config)
    assert KEY not in (home / "mcp-servers.json").read_text("utf-8") + repr(config)
    keys._known.clear()
    [stored] = ServerStore().servers()
    assert (stored.digest, keys._known) == (config.digest, {})
    assert ServerStore().with_secrets(stored) == config
    used = expanded_config(config)
    assert (used.args, used.url) == (fields.get("args", ()), fields.get("url", ""))
    ServerStore().remove("a")
    assert (ServerStore().servers(), keyring) == ([], {})


def test_without_a_keyring_values_last_until_the_end_and_references_for_good(home):
    store = ServerStore()
    config = ServerConfig("a", "x", env={"K": KEY})
    assert not store.save(config)
    assert store.with_secrets(store.servers()[0]) == config
    assert KEY not in (home / "mcp-servers.json").read_text("utf-8")
    named = ServerConfig("a", url="http://a", headers={"Authorization": "Bearer ${TOKEN}"})
    assert store.save(named)
    assert store.servers() == [named]


@pytest.mark.parametrize(
    "change",
    [{"command": "y"}, {"args": ("-z",)}, {"cwd": "/"}, {"env": {"K": "other"}}, {"env": {}}],
)
def test_any_change_must_be_trusted_again(change, keyring):
    store, config = ServerStore(), ServerConfig("a", "x", env={"K": KEY})
    store.save(config)
    assert not store.is_trusted(config)
    store.trust(config)
    store.save(config)
    assert store.is_trusted(store.servers()[0])
    changed = replace(config, **change)
    assert not store.is_trusted(changed)
    store.save(changed)
    assert not store.is_trusted(store.servers()[0])
    with pytest.raises(InputError, match="changed since it was shown"):
        store.trust(config)


def test_a_renamed_server_keeps_its_place_its_keys_and_its_trust(keyring):
    store, config = ServerStore(), ServerConfig("a", "x", env={"K": KEY})
    store.save(config)
    store.save(FILES)
    store.trust(config)
    with pytest.raises(InputError, match="already a server named files"):
        store.save(replace(config, name="files"), replacing="a")
    store.save(replace(store.servers()[0], name="b"), replacing="a")
    renamed, other = store.servers()
    assert (store.with_secrets(renamed), other) == (replace(config, name="b"), FILES)
    assert store.is_trusted(renamed)


def test_a_damaged_file_is_kept_aside(home):
    home.mkdir()
    (home / "mcp-servers.json").write_text('{"version": 1, "servers": {"a": 7}}')
    with pytest.raises(StorageError, match="has been kept as"):
        ServerStore().servers()
    assert ServerStore().servers() == []
