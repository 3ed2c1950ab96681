"""From a text to the very tokens that the model's reference implementation would read."""

import unicodedata
from typing import NamedTuple

import regex

from fireside.embedding.model import EmbeddingModel
from fireside.models.prefixes import Kind
from fireside.native.vocabulary import Vocabulary
from fireside.values.text import well_formed

OWN_RULES = {"tokenizer.ggml.normalizer.strip_accents": False}
"""llama.cpp's removal of accents also drops letters of Korean and of Indian scripts."""
_ACCENT = regex.compile(r"\p{Mn}+")
# WordPiece drops these, and does not split a word of over 100 letters. llama.cpp knows neither.
_CONTROL_SPACE = regex.compile(r"[\v\f\x85]")
_LETTER = r"[^\s\p{P}$+<=>^`|~\p{Ideographic}]"
_OVERLONG_WORD = regex.compile(rf"(?<!{_LETTER}){_LETTER}{{101,}}")
_MOST_CHARACTERS_PER_TOKEN = 64


class Tokenized(NamedTuple):
    """The tokens that the model reads, and whether the text had more."""

    tokens: list[int]
    is_cut: bool


class Tokenizer:
    """Adds the prefix and the special tokens, and cuts a text at the model's context."""

    def __init__(self, model: EmbeddingModel, vocabulary: Vocabulary) -> None:
        self._model, self._vocabulary = model, vocabulary
        self._before, self._after = vocabulary.wrapping()

    def tokenize(self, text: str, kind: Kind) -> Tokenized:
        room = self._model.context - len(self._before) - len(self._after)
        start = text[: room * _MOST_CHARACTERS_PER_TOKEN]  # So that a huge text costs no more.
        tokens = self._vocabulary.tokenize(self._normalized(self._model.prefixes[kind] + start))
        is_cut = len(tokens) > room or len(start) < len(text)
        return Tokenized([*self._before, *tokens[:room], *self._after], is_cut)

    def wrapped(self, tokens: list[int]) -> list[int]:
        """Add the special tokens that a caller's own tokens lack."""
        before = [] if tokens[:1] == self._before else self._before
        after = [] if tokens[-1:] == self._after else self._after
        return [*before, *tokens, *after]

    def _normalized(self, text: str) -> str:
        text = well_formed(text)
        if self._model.strips_accents and not text.isascii():
            text = _ACCENT.sub("", unicodedata.normalize("NFD", text))
        if not self._model.is_wordpiece:
            return text
        text = _CONTROL_SPACE.sub("", text)
        can_mark = "[UNK]" in self._vocabulary.specials
        return _OVERLONG_WORD.sub("[UNK]", text) if can_mark else text
