"""A vocabulary as constraints need it. Each part is built once, on first need."""

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fireside.formats.helper import new_helper
from fireside.native.vocabulary import Vocabulary
from fireside.process.helper import HelperProcess
from fireside.values.errors import FormatError
from fireside.values.reasoning import TAG_PART

if TYPE_CHECKING:
    from llguidance import LLMatcher, LLTokenizer

_SPECIAL = b"\xff"  # How llguidance tells a control token from its spelling.
_SIGNS = re.compile(rb"[!-/:-@[-`{-~]+\n*")
_LONGEST_PIECE = 16
_LONGEST_TEXT = 4000  # Some tokenizers overflow the stack on one huge word.


class TokenTable:
    """Shared by all turns of one model, on any thread."""

    def __init__(self, vocabulary: Vocabulary, model: Path) -> None:
        self.vocabulary = vocabulary
        self.model = model
        self._spare_matcher: dict[str, LLMatcher] = {}
        self._spare_helper: list[HelperProcess] = []

    @functools.cached_property
    def pieces(self) -> tuple[bytes, ...]:
        return tuple(map(self.vocabulary.piece, range(self.vocabulary.size)))

    @functools.cached_property
    def ends(self) -> list[int]:
        ends = list(filter(self.vocabulary.is_end, range(self.vocabulary.size)))
        if not ends:
            raise FormatError("This model has no end token, so it cannot follow a format.")
        return ends

    @functools.cached_property
    def printing(self) -> NDArray[np.bool_]:
        return np.array([bool(piece) for piece in self.pieces])

    @functools.cached_property
    def breaks(self) -> list[int]:
        """The tokens that models put between their reasoning and their answer."""
        return [self._ids[each] for each in (b"\n", b"\n\n") if each in self._ids]

    @functools.cached_property
    def signs(self) -> frozenset[int]:
        """The tokens of several signs of punctuation, and the usual one for each single sign."""
        return frozenset(token for piece, token in self._ids.items() if _SIGNS.fullmatch(piece))

    def take_matcher(self, grammar: str) -> "LLMatcher":
        """Return a matcher for one reply: the spare one, with the tables it has built, or a new."""
        from llguidance import LLMatcher

        spare = self._spare_matcher.pop(grammar, None)
        return spare or LLMatcher(self._for_llguidance, grammar, log_level=0)

    def keep_matcher(self, grammar: str, matcher: "LLMatcher") -> None:
        if not matcher.is_error():  # One reply can need two: for its format, and for its calls.
            self._spare_matcher = dict([*self._spare_matcher.copy().items()][-1:]) | {
                grammar: matcher
            }

    def take_helper(self) -> HelperProcess:
        """Return a process that follows GBNF for one reply, so that a bad grammar ends no other."""
        try:
            return self._spare_helper.pop()
        except IndexError:
            return new_helper()

    def keep_helper(self, helper: HelperProcess) -> None:
        if self._spare_helper:
            helper.close()
        else:
            self._spare_helper.append(helper)

    def close(self) -> None:
        while self._spare_helper:
            self._spare_helper.pop().close()

    @functools.cached_property
    def _for_llguidance(self) -> "LLTokenizer":
        from llguidance import LLTokenizer, TokenizerWrapper

        spellings = {token: text for text, token in self.vocabulary.specials.items()}
        tokens = [
            _SPECIAL + spellings[token].encode() if token in spellings else piece
            for token, piece in enumerate(self.pieces)
        ]
        tokenizer = functools.partial(self.tokenize)
        vars(tokenizer).update(eos_token_id=self.ends[0], bos_token_id=None, tokens=tokens)
        return LLTokenizer(TokenizerWrapper(tokenizer), eos_token=self.ends)

    def tokenize(self, text: bytes) -> list[int]:
        """Return ordinary tokens that print just `text`: the model's usual ones, where those do."""
        # Behind a line break, since SentencePiece puts a space before a text.
        for lead in ("", "\n"):
            skipped = len(self.vocabulary.tokenize(lead)) if lead else 0
            tokens = self.vocabulary.tokenize(lead + text[:_LONGEST_TEXT].decode(errors="ignore"))[
                skipped:
            ]
            if b"".join(self.pieces[each] for each in tokens) == text and self._special.isdisjoint(
                tokens
            ):
                return tokens
        return self._longest_first(text)

    def tokenize_markup(self, marker: str) -> list[int]:
        """Return the tokens of a template's own text, in which all control tokens count."""
        specials, tokens = self.vocabulary.specials, []
        used = sorted((each for each in specials if each in marker), key=len, reverse=True)
        parts = re.split(f"({'|'.join(map(re.escape, used))})", marker) if used else [marker]
        for part in filter(None, parts):
            tokens += [specials[part]] if part in specials else self.tokenize(part.encode())
        return tokens

    def tokenize_with_tags(self, text: str) -> list[int]:
        """Return the tokens, with control tokens where the vocabulary has them."""
        specials, tokens = self.vocabulary.specials, []
        for part in filter(None, re.split(f"({TAG_PART.pattern})", text)):
            tokens += [specials[part]] if part in specials else self.tokenize(part.encode())
        return tokens

    @functools.cached_property
    def _special(self) -> set[int]:
        return {*self.vocabulary.specials.values(), *self.ends}

    @functools.cached_property
    def _ids(self) -> dict[bytes, int]:
        return {it: token for token, it in enumerate(self.pieces) if token not in self._special}

    def _longest_first(self, text: bytes) -> list[int]:
        tokens, at = [], 0
        while at < len(text):
            prefixes = (text[at : at + length] for length in range(_LONGEST_PIECE, 0, -1))
            piece = next(filter(self._ids.__contains__, prefixes), None)
            if piece is None:
                raise FormatError(f"This model has no token for the byte {text[at]:#x}.")
            tokens.append(self._ids[piece])
            at += len(piece)
        return tokens
