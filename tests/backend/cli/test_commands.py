import json

import pytest

from fireside.cli.main import COMMANDS
from tests.families import OPENS

FIELDS = (
    "text reasoning finish prompt_tokens reused_tokens generated_tokens dropped_messages "
    "first_token_seconds tokens_per_second seed gpu"
)


def test_run_streams_the_answer_and_keeps_the_reasoning_apart(cli, scripted):
    assert cli("run", scripted("<think>", "Hmm.", "</think>", "Hello"), "hi") == (
        0,
        "Hello\n",
        "Hmm.\n",
    )


def test_json_is_one_object(cli, scripted):
    result = cli(
        "run",
        scripted("one ", "two ", "three"),
        "--json",
        "--stop",
        "x",
        "--stop",
        "two",
        "--seed",
        7,
        "hi",
    )
    reply = json.loads(result.out)
    assert list(reply) == FIELDS.split()
    assert (reply["text"], reply["finish"], reply["seed"]) == ("one ", "stop", 7)


def test_show_prompt_puts_together_template_system_messages_and_input(cli, babbler, tmp_path):
    (tmp_path / "t").write_text("Q: %1\nA: %2\n", encoding="utf-16", newline="\r\n")
    turns = [{"role": "user", "content": "café"}, {"role": "assistant", "content": "ok"}]
    (tmp_path / "m").write_text(json.dumps(turns, ensure_ascii=False), encoding="cp1252")
    flags = ("--template", tmp_path / "t", "--messages", tmp_path / "m", "--system", "S")
    shown = json.loads(cli("run", babbler, *flags, "--show-prompt", stdin="thé\r\n".encode()).out)
    assert shown["text"] == "<s>S\n\nQ: café\nA: ok\nQ: thé\nA: "
    assert len(shown["tokens"]) == len(shown["text"].encode()) - len("<s>") + 1


def test_list_and_switch_flags_and_the_context(cli, babbler, home):
    flags = ["--logit-bias", "z+900", "--logit-bias", "y+800", "--samplers", "top_k", "--top-k", 1]
    flags += ["--no-cache", "--context", 300, "--overflow", "stop", "--json"]
    reply = json.loads(cli("run", babbler, "hi", *flags).out)
    assert (reply["text"][:4], reply["finish"], (home / "cache").exists()) == (
        "zyzy",
        "context",
        False,
    )


def test_parse_special_opts_in(cli, babbler):
    result = cli("run", babbler, "</s>", "--template", "raw", "--show-prompt", "--parse-special")
    assert json.loads(result.out)["tokens"] == [1, 2]


def test_other_fields_in_a_messages_file_change_nothing(cli, scripted, tmp_path):
    template = "{% for m in messages %}{{ m.reasoning_content }}|{{ m.content }}|{% endfor %}"
    model = scripted("x", chat_template=template)

    def prompt(*messages):
        (tmp_path / "m").write_text(json.dumps(messages))
        result = cli("run", model, "Go", "--messages", tmp_path / "m", "--show-prompt")
        assert result.status == 0, result.err
        return json.loads(result.out)["text"]

    asked = {"role": "user", "content": "Hi"}
    said = {"role": "assistant", "content": "Ho", "reasoning": "Hm"}
    others = {"name": "Ann", "pinned": "yes", "refusal": "No", "images": ["a"], "tool_call_id": 1}
    assert prompt(asked, said) == prompt(
        asked | others | {"reasoning": False},
        said | others | {"reasoning_content": "Other", "tool_calls": {}},
    )


def test_a_warning_goes_to_standard_error(cli, scripted, tmp_path):
    (tmp_path / "t").write_text("Once")
    result = cli("run", scripted("upon"), "hi", "--template", tmp_path / "t")
    assert (result.status, result.out) == (0, "upon\n")
    assert "not sent" in result.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"role": "user",\n}]', "line 2"),
        ("{}", "must hold a list"),
        ('[{"role": "user"}]', "messages[0].content is required"),
        ('[{"role": "user", "content": 3}]', "messages[0].content is not valid"),
    ],
)
def test_a_bad_messages_file_fails_with_its_place(cli, babbler, tmp_path, content, message):
    (tmp_path / "m").write_text(content)
    result = cli("run", babbler, "--messages", tmp_path / "m")
    assert (result.status, result.out) == (1, "")
    assert message in result.err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "gone.gguf", "hi"], 1, "gone.gguf"),
        (["run", "m.gguf"], 1, "no prompt"),
        (["run", "m.gguf", "hi", "--top-p", "2"], 2, "from 0 to 1"),
        (["run", "~nobody-at-all/m.gguf", "hi"], 1, "no file"),
        (["run"], 2, "MODEL"),
        (["pull", "a/b"], 1, "Cannot reach"),
        (["dance"], 2, "invalid choice"),
        (["exprot"], 2, "Did you mean export?"),
    ],
)
def test_failures_and_wrong_usage(cli, arguments, status, message):
    result = cli(*arguments)
    assert (result.status, result.out) == (status, "")
    assert message in result.err


@pytest.mark.parametrize("command", COMMANDS)
def test_the_usage_does_not_bury_the_mistake(cli, command):
    result = cli(command, "--no-such-flag")
    assert (result.status, len(result.err.splitlines()) <= 8) == (2, True)


def test_run_pulls_on_first_use_and_pull_prints_the_path(cli, hub, home, scripted):
    hub.repositories["a/b"] = {"m.gguf": scripted("Hello").read_bytes()}
    result = cli("run", "a/b", "hi")
    assert result.out == "Hello\n"
    assert "Downloading" in result.err
    assert cli("pull", "a/b").out == f"{home / 'models' / 'a' / 'b' / 'm.gguf'}\n"


def test_doctor(cli, home):
    result = cli("doctor")
    assert result.status == 0
    for expected in ("llama-cpp-python", "CPU features", "CPU:", str(home)):
        assert expected in result.out


def test_reasoning_takes_an_effort_and_a_budget(cli, scripted):
    model = scripted("one ", "two ", "</muse>", "Yes", chat_template=OPENS)
    assert cli("run", model, "hi", "--reasoning-budget", 1) == (0, "Yes\n", "one \n")
    assert "Effort low." in cli("run", model, "hi", "--reasoning-effort=low", "--show-prompt").out


def test_show_prompt_says_when_turns_were_dropped(cli, babbler, tmp_path):
    earlier = [{"role": role, "content": "word " * 30} for role in ("user", "assistant")]
    (path := tmp_path / "chat.json").write_text(json.dumps(earlier))
    result = cli("run", babbler, "hi", "--messages", path, "--context", 256, "--show-prompt")
    assert list(json.loads(result.out)) == ["text", "tokens"]
    assert "leaves out 2 earlier messages" in result.err
