"""From the `tokenizer.json` of an embedding model, WordPiece or Unigram, to a GGUF vocabulary."""

import base64
from pathlib import Path

import gguf
from gguf import TokenType

from fireside.models.convert import UnsupportedError
from fireside.models.convert.tokenizer import Json, read_tokenizer

_SPACE = "\u2581"
# The steps that llama.cpp's own rules stand for. It trims and merges spaces as SentencePiece does.
_KNOWN_STEPS = {
    "WordPiece": {"BertNormalizer", "BertPreTokenizer"},
    "Unigram": {"Precompiled", "Replace", "Strip", "WhitespaceSplit", "Metaspace"},
}


class BertTokenizer:
    """A Hugging Face tokenizer that wraps a text in two special tokens, as BERT's does."""

    def __init__(self, folder: Path, size: int, lowercases: bool) -> None:
        """`lowercases` says that the text is put in lower case before the tokenizer gets it."""
        data = read_tokenizer(folder)
        self._model, self._size, self._lowercases = data["model"], size, lowercases
        # Files from before 2021 do not name the kind.
        is_listed = isinstance(self._model["vocab"], list)
        kind = self._model.get("type") or ("Unigram" if is_listed else "WordPiece")
        if kind not in _KNOWN_STEPS:
            raise UnsupportedError(f"its tokenizer is {kind}, not WordPiece or Unigram")
        self._is_wordpiece = kind == "WordPiece"
        steps = [*_steps(data.get("normalizer")), *_steps(data.get("pre_tokenizer"))]
        self._steps = {step["type"]: step for step in steps}
        unknown = self._steps.keys() - _KNOWN_STEPS[kind]
        if unknown or (lowercases and not self._is_wordpiece):
            rules = ", ".join(sorted(unknown)) or "lower case"
            raise UnsupportedError(f"its tokenizer splits text by other rules ({rules})")
        self._first, self._last = _wrapping(data["post_processor"])
        self._added = {token["id"]: token for token in data.get("added_tokens", [])}
        if max(len(self._model["vocab"]), max(self._added, default=0) + 1) > size:
            raise UnsupportedError(f"its tokenizer has more tokens than the model's {size}")

    def write(self, writer: gguf.GGUFWriter) -> None:
        write = self._write_wordpiece if self._is_wordpiece else self._write_unigram
        texts, unknown = write(writer)
        entries = {id_: (text, TokenType.NORMAL) for id_, text in texts.items()}
        for id_, token in self._added.items():
            kind = TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED
            entries[id_] = token["content"], TokenType.UNKNOWN if id_ == unknown else kind
        rows = [entries.get(id_, (f"[PAD{id_}]", TokenType.CONTROL)) for id_ in range(self._size)]
        writer.add_token_list([text for text, _ in rows])
        writer.add_token_types([kind for _, kind in rows])
        writer.add_unk_token_id(unknown)
        writer.add_bos_token_id(self._first)
        writer.add_eos_token_id(self._last)
        writer.add_sep_token_id(self._last)
        writer.add_add_bos_token(True)
        writer.add_add_eos_token(True)

    def _write_wordpiece(self, writer: gguf.GGUFWriter) -> tuple[dict[int, str], int]:
        """Return the text of each id, and the id of the unknown token."""
        normalizer, vocabulary = self._steps["BertNormalizer"], self._model["vocab"]
        strips = normalizer["strip_accents"]
        writer.add_tokenizer_model("bert")
        writer.add_bool(
            "tokenizer.ggml.normalizer.lowercase", normalizer["lowercase"] or self._lowercases
        )
        writer.add_bool(
            "tokenizer.ggml.normalizer.strip_accents",
            normalizer["lowercase"] if strips is None else strips,
        )
        # WordPiece marks the pieces that continue a word; llama.cpp, those that begin one.
        texts = {
            id_: text[2:] if text.startswith("##") and text[2:] else _SPACE + text
            for text, id_ in vocabulary.items()
        }
        return texts, vocabulary[self._model["unk_token"]]

    def _write_unigram(self, writer: gguf.GGUFWriter) -> tuple[dict[int, str], int]:
        """Return the text of each id, and the id of the unknown token."""
        texts, scores = zip(*self._model["vocab"], strict=True)
        writer.add_tokenizer_model("t5")
        writer.add_token_scores([*map(float, scores), *[0.0] * (self._size - len(scores))])
        writer.add_add_space_prefix(True)
        writer.add_remove_extra_whitespaces(True)
        if table := self._steps.get("Precompiled", {}).get("precompiled_charsmap"):
            writer.add_precompiled_charsmap(base64.b64decode(table))
        return dict(enumerate(texts)), self._model["unk_id"]


def _steps(step: Json | None) -> list[Json]:
    match step:
        case None:
            return []
        case {"normalizers": parts} | {"pretokenizers": parts}:
            return [each for part in parts for each in _steps(part)]
        case {"type": "Replace"} if step["pattern"] != {"Regex": " {2,}"}:
            return [{"type": f"Replace {step['pattern']}"}]
    return [step]


def _wrapping(processor: Json | None) -> tuple[int, int]:
    """Return the ids that go before and after a text."""
    match processor:
        case {"cls": [_, first], "sep": [_, last]}:
            return first, last
        case {
            "single": [{"SpecialToken": first}, {"Sequence": _}, {"SpecialToken": last}],
            "special_tokens": tokens,
        }:
            return tokens[first["id"]]["ids"][0], tokens[last["id"]]["ids"][0]
    raise UnsupportedError("its tokenizer does not put one token before a text and one after it")
