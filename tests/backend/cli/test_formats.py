import json

import pytest


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("flags", "source"),
    [
        (["--json-schema"], '{\n"const": "Größe"\n}\n'),
        (["--grammar"], '# a: b\nroot ::= "\\"Größe\\""\n'),
        (["--grammar-root", "top", "--grammar"], 'top ::= "\\"Größe\\""\n'),
        (["--grammar"], 'start: a\na: "\\"Größe\\""\n'),
    ],
)
def test_format_files_read_as_people_save_them(cli, babbler, tmp_path, flags, source, encoding):
    (tmp_path / "f").write_text(source, encoding, newline="\r\n")
    reply = json.loads(cli("run", babbler, "Hi", "--json", *flags, tmp_path / "f").out)
    assert (reply["text"], reply["valid"], "problem" in reply) == ('"Größe"', True, False)


def test_choices_patterns_and_triggers(cli, scripted):
    model = scripted("So", " No", "pe")
    assert cli("run", model, "Hi", "--choice", "Yes", "--choice", "Sofa").out == "Sofa\n"
    assert cli("run", model, "Hi", "--regex", "No!", "--trigger", "No").out == "So No!\n"


def test_a_cut_reply_is_not_valid(cli, babbler):
    flags = ("run", babbler, "Hi", "--any-json", "--max-tokens", "1")
    assert json.loads(cli(*flags, "--json").out)["valid"] is False
    assert "not valid. It was cut short." in cli(*flags).err


def test_the_model_is_told_the_format_only_on_request(cli, babbler):
    flags = ("run", babbler, "Hi", "--choice", "Yes", "--show-prompt")
    assert ["Yes" in cli(*flags, *more).out for more in ([], ["--tell-format"])] == [False, True]


def test_a_bad_format_is_refused_before_the_model_is_looked_for(cli, tmp_path):
    (tmp_path / "g.gbnf").write_text('root ::= "a"\nb ::= c')
    result = cli("run", "no-such-model", "Hi", "--grammar", tmp_path / "g.gbnf")
    assert (result.status, "g.gbnf: Line 2, column 7" in result.err) == (1, True)


@pytest.mark.parametrize(
    "flags", [["--regex", "a", "--choice", "a"], ["--trigger", "a"], ["--grammar-root", "a"]]
)
def test_flags_that_do_not_go_together(cli, babbler, flags):
    assert cli("run", babbler, "Hi", *flags).status == 2


@pytest.mark.parametrize(("name", "text"), [("g", ""), ("g.gbnf", " \r\n"), ("g.lark", "\n")])
def test_a_blank_grammar_is_none(cli, scripted, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    for grammar in (tmp_path / name, ""):
        assert cli("run", scripted("Hello"), "Hi", "--grammar", grammar)[:2] == (0, "Hello\n")


def test_max_tokens_minus_one_sets_no_limit(cli, scripted):
    assert cli("run", scripted("Hello", " you"), "Hi", "--max-tokens", "-1").out == "Hello you\n"
