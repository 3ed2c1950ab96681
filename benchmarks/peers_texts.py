"""Texts that Fireside was not tuned on: Python's own manual and source, as installed."""

import inspect
import random
import re
import shlex
import statistics
import textwrap
from collections.abc import Callable
from pydoc_data.topics import topics

_FUNCTIONS = (statistics.median_low, shlex.split, textwrap.indent, statistics.geometric_mean)
_STORIES = (
    "a ferry pilot",
    "a night baker",
    "two rival gardeners",
    "a lost violin",
    "a mountain inn",
)


class Texts:
    def __init__(self, count: Callable[[str], int], seed: int) -> None:
        self._count = count
        prose = " ".join(" ".join(topics.values()).split())
        sentences = re.findall(r"(?<=\. )[A-Z][a-z][A-Za-z ,-]{40,140}\.", prose)
        self._sentences = list(dict.fromkeys(sentences))
        self._random = random.Random(seed)
        self._random.shuffle(self._sentences)
        self._taken = 0

    def prose(self, tokens: int) -> str:
        words: list[str] = []
        while self._count(" ".join(words)) < tokens:
            words += self._sentences[self._taken % len(self._sentences)].split()
            self._taken += 1
        while self._count(" ".join(words)) > tokens:
            words.pop()
        return " ".join(words)

    def question(self, tokens: int) -> str:
        return f"{self.prose(tokens - 5).rstrip('.')}. Please explain that."

    def history(self, tokens: int) -> list[str]:
        """Return turns of 100 tokens each, with their markup."""
        return [it for _ in range(tokens // 100) for it in (self.question(25), self.prose(64))]

    def rewrite(self, number: int) -> str:
        if number % 2:
            return (
                f"Repeat this text exactly, correcting any spelling mistakes:\n\n{self.prose(200)}"
            )
        function = _FUNCTIONS[number // 2 % len(_FUNCTIONS)]
        return (
            f"Rename the function {function.__name__} to process. Give the whole code again.\n\n"
            f"```python\n{inspect.getsource(function)}```"
        )

    def story(self) -> str:
        return f"Write a long story about {self._random.choice(_STORIES)}."
