"""GBNF, checked and then followed. A grammar that starts well can still explode in mid-reply."""

import functools
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fireside.formats.places import fault_at
from fireside.formats.sandboxed.left_recursion import first_use, refuse_left_recursion
from fireside.native.grammar import GrammarRefusedError, GrammarSampler, load_vocabulary
from fireside.values.errors import FormatError
from fireside.values.format import Format

_vocabulary_of = functools.cache(load_vocabulary)
_END_OF_BYTES = 256
_sampler: GrammarSampler


def check(of: Format) -> None:
    if not of.text.strip():  # llama.cpp would take that for "anything".
        raise FormatError("The grammar is empty.")
    if "\0" in of.text:
        raise fault_at(of.text, of.text.index("\0"), "Write this character as \\x00")
    refuse_left_recursion(of.text, in_repeats=False)
    try:
        _make(None, of)
    except FormatError as error:
        if "left recursion" in str(error):
            refuse_left_recursion(of.text, in_repeats=True)
        if "no vocab to parse token" not in str(error):
            raise


def start(model: Path, of: Format) -> None:
    global _sampler
    _sampler = _make(_vocabulary_of(model), of)


def allowed_among(ids: NDArray[np.integer]) -> NDArray[np.int32]:
    return _sampler.allowed_among(ids)


def accept(token: int, end: int) -> tuple[bool, bool]:
    """Return whether the token was accepted, and whether the end token may follow."""
    return _sampler.accept(token), bool(len(allowed_among(np.array([end]))))


def matches(of: Format, text: str) -> bool:
    sampler = _make(_byte_vocabulary(), of)
    return all(map(sampler.accept, text.encode())) and bool(
        len(sampler.allowed_among(np.array([_END_OF_BYTES])))
    )


@functools.cache
def _byte_vocabulary() -> Any:
    """A token for each byte, and an end token. llama.cpp takes a vocabulary only from a file."""
    from gguf import GGUFWriter, TokenType

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        writer = GGUFWriter(path := Path(folder, "bytes.gguf"), "llama")
        writer.add_tokenizer_model("llama")
        writer.add_token_list([*(f"<0x{each:02X}>" for each in range(_END_OF_BYTES)), "</s>"])
        writer.add_token_types([TokenType.BYTE] * _END_OF_BYTES + [TokenType.CONTROL])
        writer.add_eos_token_id(_END_OF_BYTES)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        return load_vocabulary(path)


def _make(vocabulary: Any, of: Format) -> GrammarSampler:
    try:
        return GrammarSampler(vocabulary, of.text, of.root or "root")
    except GrammarRefusedError as error:
        raise _refusal(of, str(error)) from None


def _refusal(of: Format, words: str) -> FormatError:
    grammar = of.text
    cause = words.partition("error parsing grammar: ")[2].removesuffix(f"\n\n{grammar}\n") or words
    if "does not contain" in cause:
        return FormatError(f"The grammar has no rule named {of.root or 'root'} to start at.")
    if undefined := re.match("Undefined rule identifier '(.+)'", cause):
        name = undefined[1]
        return fault_at(grammar, first_use(grammar, name), f"The rule {name} is not defined")
    what, separator, rest = cause.partition(" at ")
    # llama.cpp's message quotes the rest of the grammar, which gives the error's position.
    if separator and grammar.endswith(rest):
        return fault_at(grammar, len(grammar) - len(rest), what)
    if cause == "unexpected end of input":
        return fault_at(grammar, len(grammar.rstrip()), "A quote or a bracket is never closed")
    return FormatError(f"The grammar cannot be used: {cause.strip()[:200]}.")
