"""From `tokenizer.json` to a GGUF vocabulary.

llama.cpp splits text by rules that are compiled in and chosen by name. A tokenizer is converted
only if its own rules are exactly one of those: any other would silently give wrong ids.
"""

import json
import re
from pathlib import Path
from typing import Any

import gguf
from gguf import TokenType

from fireside.models.convert import UnsupportedError

Json = dict[str, Any]
_SPACE = "\u2581"
_LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_BYTE_LEVEL_RULES = {
    ("ByteLevel with regex",): "gpt-2",
    ("Digits individually", "ByteLevel with regex"): "smollm",
    (f"Split Isolated {_LLAMA3_PATTERN}", "ByteLevel"): "llama-bpe",
}
# Each way of writing SentencePiece's rules, and whether it puts a space before the text.
_SENTENCEPIECE_RULES = {
    (f"Prepend {_SPACE}", f"Replace ' ' {_SPACE}"): True,
    (f"Replace ' ' {_SPACE}",): False,
    (f"Metaspace {_SPACE} first",): True,
    (f"Metaspace {_SPACE} always",): True,
    (f"Metaspace {_SPACE} never",): False,
}


class Tokenizer:
    """A Hugging Face BPE tokenizer, which can write itself as GGUF metadata."""

    def __init__(self, folder: Path, size: int) -> None:
        data = read_tokenizer(folder)
        self._model = data["model"]
        if (kind := self._model.get("type", "BPE")) != "BPE":
            raise UnsupportedError(f"its tokenizer is {kind}, not BPE")
        self._rules = (*_steps(data.get("normalizer")), *_steps(data.get("pre_tokenizer")))
        self._is_sentencepiece = bool(self._model.get("byte_fallback"))
        if self._rules not in (
            _SENTENCEPIECE_RULES if self._is_sentencepiece else _BYTE_LEVEL_RULES
        ):
            raise UnsupportedError(
                f"its tokenizer splits text by other rules ({', '.join(self._rules)})"
            )
        self._tokens, self._types = self._vocabulary(data.get("added_tokens", []), size)
        self._special = gguf.SpecialVocab(folder, load_merges=True, n_vocab=size)
        self._special.add_special_token.setdefault("bos", False)

    def write(self, writer: gguf.GGUFWriter) -> None:
        writer.add_token_list(self._tokens)
        writer.add_token_types(self._types)
        if self._is_sentencepiece:
            writer.add_tokenizer_model("llama")
            writer.add_tokenizer_pre("default")
            writer.add_add_space_prefix(_SENTENCEPIECE_RULES[self._rules])
            writer.add_token_scores(self._scores())
            self._special.merges, self._special.load_merges = [], False
        else:
            writer.add_tokenizer_model("gpt2")
            writer.add_tokenizer_pre(_BYTE_LEVEL_RULES[self._rules])
        self._special.add_to_gguf(writer, quiet=True)

    def _vocabulary(self, added: list[Json], size: int) -> tuple[list[str], list[TokenType]]:
        entries = {id_: (text, self._type_of(text)) for text, id_ in self._model["vocab"].items()}
        for token in added:
            text = token["content"]
            is_control = token["special"] or re.fullmatch(r"<[|\uff5c].*[|\uff5c]>", text)
            entries[token["id"]] = text, TokenType.CONTROL if is_control else TokenType.USER_DEFINED
        if max(entries) >= size:
            raise UnsupportedError(f"its tokenizer has more tokens than the model's {size}")
        rows = [entries.get(id_, (f"[PAD{id_}]", TokenType.UNUSED)) for id_ in range(size)]
        return [text for text, _ in rows], [kind for _, kind in rows]

    def _type_of(self, text: str) -> TokenType:
        is_byte = self._is_sentencepiece and re.fullmatch(r"<0x[0-9A-F]{2}>", text)
        return TokenType.BYTE if is_byte else TokenType.NORMAL

    def _scores(self) -> list[float]:
        """SentencePiece merges the pair with the best score first, as BPE does the earliest."""
        ranks: dict[str, int] = {}
        for rank, merge in enumerate(self._special.merges):
            ranks.setdefault(merge.replace(" ", ""), rank)
        return [-float(ranks.get(text, len(self._special.merges))) for text in self._tokens]


def read_tokenizer(folder: Path) -> Json:
    if not (folder / "tokenizer.json").exists():
        raise UnsupportedError("it has no tokenizer.json")
    data: Json = json.loads((folder / "tokenizer.json").read_bytes())
    return data


def _steps(step: Json | None) -> list[str]:
    """Describe a normalizer or pre-tokenizer, by all that affects the ids."""
    match step:
        case None:
            return []
        case {"normalizers": parts} | {"pretokenizers": parts}:
            return [description for part in parts for description in _steps(part)]
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return ["ByteLevel with regex" if step.get("use_regex", True) else "ByteLevel"]
        case {"type": "Digits", "individual_digits": True}:
            return ["Digits individually"]
        case {"type": "Split", "pattern": {"Regex": pattern}, "behavior": how, "invert": False}:
            return [f"Split {how} {pattern}"]
        case {"type": "Prepend", "prepend": text}:
            return [f"Prepend {text}"]
        case {"type": "Replace", "pattern": {"String": old}, "content": new}:
            return [f"Replace {old!r} {new}"]
        case {"type": "Metaspace", "replacement": new, "prepend_scheme": when, "split": False}:
            return [f"Metaspace {new} {when}"]
    return [f"another kind of {step['type']}"]
