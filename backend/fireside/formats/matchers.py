"""Grammar matchers, which say what tokens may come next: llguidance, GBNF, or a user's class."""

import re
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from fireside.formats.check import check
from fireside.formats.table import TokenTable
from fireside.values.cancel import Cancel
from fireside.values.errors import FormatError
from fireside.values.format import Constraint, Format
from fireside.values.timeline import Mask

Logits = NDArray[np.float32]
_FEWEST_TRIED = 64


class GrammarMatcher(ABC):
    """A `Constraint`, with the short cuts that the loop can use."""

    def __init__(self, table: TokenTable) -> None:
        self._table = table

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def mask(self, logits: Logits, enough: int) -> Mask:
        """Return a new mask. Unless `enough` is 0, only that many of the best need be in it."""

    @abstractmethod
    def accept(self, token: int) -> bool: ...

    @abstractmethod
    def is_complete(self) -> bool: ...

    def is_exhausted(self) -> bool:
        """Return true if it is known that only an end token can follow."""
        return False

    def forced(self) -> list[int]:
        """Return the tokens that are known to come next, whatever the model thinks."""
        return []

    def close(self) -> None:  # noqa: B027
        """The reply has ended: leave what is costly to make to the next one."""

    def _mask_of(self, ids: NDArray[np.integer]) -> Mask:
        mask = np.zeros(self._table.vocabulary.size, np.bool_)
        mask[ids] = True
        return mask


def matcher_for(
    constraint: Format | Constraint, table: TokenTable, cancel: Cancel
) -> GrammarMatcher:
    """Return a matcher for one reply. Close it when the reply has ended."""
    if isinstance(constraint, Format):
        grammar = check(constraint, cancel).grammar
        return _Llguidance(table, grammar) if grammar else _Gbnf(table, constraint, cancel)
    if isinstance(constraint, Constraint):
        return _Custom(table, constraint)
    raise FormatError(f"A constraint is a Format or a Constraint, not {type(constraint).__name__}.")


class _Llguidance(GrammarMatcher):
    def __init__(self, table: TokenTable, grammar: str) -> None:
        super().__init__(table)
        self._grammar = grammar
        self._matcher = table.take_matcher(grammar)

    def start(self) -> None:
        # An llguidance matcher that has rejected a token cannot be reset.
        if self._matcher.is_error() or not self._matcher.reset():
            self._matcher = self._table.take_matcher(self._grammar)
        self._require_no_error()

    def close(self) -> None:
        self._table.keep_matcher(self._grammar, self._matcher)

    def mask(self, logits: Logits, enough: int) -> Mask:
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        self._require_no_error()
        return np.unpackbits(bits, count=len(logits), bitorder="little").view(np.bool_)

    def accept(self, token: int) -> bool:
        return self._matcher.consume_token(token)

    def is_complete(self) -> bool:
        return self._matcher.is_accepting()

    def is_exhausted(self) -> bool:
        return self._matcher.is_stopped() and self.is_complete()

    def forced(self) -> list[int]:
        return self._matcher.compute_ff_tokens()

    def _require_no_error(self) -> None:
        cause = self._matcher.get_error().partition("\n")[0]
        # NoExtension means that no token is allowed, which an empty mask already says.
        if cause and "NoExtension" not in cause:
            raise FormatError(f"The format cannot be followed: {cause[:200]}.")


class CallMatcher(_Llguidance):
    """Leaves it to the model how the brackets at the end of a call are cut into tokens.

    That is how it says whether another call follows: `"}` `},` goes on, and `"` `}}` `]` ends.
    """

    def forced(self) -> list[int]:
        tokens = super().forced()
        while tokens and tokens[-1] in self._table.signs and self._ends_in_a_bracket():
            tokens.pop()
        return tokens

    def mask(self, logits: Logits, enough: int) -> Mask:
        mask = super().mask(logits, enough)
        if self._ends_in_a_bracket():  # llguidance allows only the token that it would force.
            first, pieces = self._matcher.compute_ff_bytes()[:1], self._table.pieces
            tried = (each for each in self._table.signs if pieces[each].startswith(first))
            mask[[each for each in tried if self._matcher.validate_tokens([each])]] = True
        return mask

    def _ends_in_a_bracket(self) -> bool:
        return self._matcher.compute_ff_bytes().endswith((b"}", b"]", b")"))


class _Gbnf(GrammarMatcher):
    def __init__(self, table: TokenTable, of: Format, cancel: Cancel) -> None:
        super().__init__(table)
        self._format, self._cancel = of, cancel
        self._helper = table.take_helper()
        self._is_complete = False
        # llama.cpp reads a control token as its spelling, although it may print nothing.
        unquoted = re.sub(r'"(?:[^"\\]|\\.)*"', "", of.text)
        self._usable = table.printing | ("<[" in unquoted)
        for text, token in table.vocabulary.specials.items() if "<[" not in unquoted else ():
            self._usable[token] = text in (of.text if table.printing[token] else unquoted)
        self._usable[table.ends] = False

    def start(self) -> None:
        self._helper.call("gbnf.start", self._table.model, self._format, cancel=self._cancel)
        self._is_complete = bool(len(self._among(np.array(self._table.ends[:1]))))

    def mask(self, logits: Logits, enough: int) -> Mask:
        """Trying the whole vocabulary takes milliseconds, so the best tokens are tried first."""
        count = max(_FEWEST_TRIED, 2 * enough)
        if enough and count < len(logits):
            best = np.argpartition(logits, -count)[-count:]
            allowed = self._among(best[self._usable[best]])
            if len(allowed) >= enough:
                return self._mask_of(allowed)
        return self._mask_of(self._among(self._usable.nonzero()[0]))

    def accept(self, token: int) -> bool:
        is_accepted, self._is_complete = self._helper.call(
            "gbnf.accept", token, self._table.ends[0], cancel=self._cancel
        )
        return bool(is_accepted)

    def is_complete(self) -> bool:
        return self._is_complete

    def close(self) -> None:
        self._table.keep_helper(self._helper)

    def _among(self, ids: NDArray[np.integer]) -> NDArray[np.integer]:
        return (
            self._helper.call("gbnf.allowed_among", ids, cancel=self._cancel) if len(ids) else ids
        )


class _Custom(GrammarMatcher):
    def __init__(self, table: TokenTable, constraint: Constraint) -> None:
        super().__init__(table)
        self._constraint = constraint

    def start(self) -> None:
        self._constraint.start(self._table.pieces)

    def mask(self, logits: Logits, enough: int) -> Mask:
        allowed = self._constraint.allowed()
        ids = allowed if isinstance(allowed, np.ndarray) else np.array(list(allowed))
        if len(ids) and not (ids.dtype.kind in "iu" and 0 <= ids.min() <= ids.max() < len(logits)):
            raise FormatError(f"A constraint must allow token ids from 0 to {len(logits) - 1:,}.")
        return self._mask_of(ids.astype(np.intp)) & self._table.printing

    def accept(self, token: int) -> bool:
        return self._constraint.accept(token)

    def is_complete(self) -> bool:
        return self._constraint.is_complete()
