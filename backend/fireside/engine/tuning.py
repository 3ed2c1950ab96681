"""Finding the engine's best settings for one model on this computer, and remembering them."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any

import xxhash

from fireside.files.paths import data_folder
from fireside.files.record import Json, Record
from fireside.native import cpu, runtime
from fireside.native.batch import SequenceTokens
from fireside.native.context import LlamaContext
from fireside.native.sequence import Sequence, State
from fireside.native.weights import Weights
from fireside.sizing.defaults import with_defaults
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.engine import Engine
from fireside.values.errors import ModelError, StorageError
from fireside.values.events import OnProgress, Progress
from fireside.values.options import valid_among
from fireside.values.tuning import TUNED, Tuning

_FORMAT_VERSION = 1
_DEEPEST, _SECONDS_TO_FILL = 2048, 12
_SECONDS_FOR_A_BATCH = 3
_BATCH_SIZES = (32, 64, 128, 256, 512)
_READ, _WRITTEN, _ROUNDS = 128, 8, 3
# Settings are judged by the time of a turn that prefills and generates this many tokens.
_TURN_READS, _TURN_WRITES = 300, 300
_CLEARLY_BETTER = 0.95


def remembered(model: str, engine: Engine) -> Engine:
    """Return `engine`, with what tuning found in place of what is left to Fireside."""
    tuned: dict[str, Any] = {}
    # A damaged tuning.json only leaves the defaults in force.
    with suppress(StorageError, AttributeError):
        tuned = valid_among(Engine, _record().read().get("models", {}).get(_key(model), {}))
    chosen = {name for name in TUNED if getattr(engine, name) not in (None, "auto")}
    if chosen & {"flash_attn", "cache_type"}:  # These two were only measured together.
        chosen |= {"flash_attn", "cache_type"}
    return replace(engine, **{name: tuned[name] for name in TUNED if name in tuned.keys() - chosen})


def tune(model: str, weights: Weights, cancel: Cancel, progress: OnProgress) -> Tuning:
    """Try one change at a time against the best so far. `model` names the file and its place."""
    best = Engine(
        threads=cpu.usable_cores(),
        batch_size=with_defaults(Engine(), on_gpu=weights.gpu).batch_size,
        flash_attn="on" if weights.gpu else "off",
        cache_type="f16",
    )
    with suppress(StorageError):
        _record().read()  # Sets a damaged file aside.
    # If tuning.json cannot be written, fail now and not after minutes of trials.
    _record().update(lambda _data: None)
    changes = list(_changes(best))
    trials, gain = _Trials(weights, cancel), 1.0
    for done, change in enumerate(changes):
        progress(Progress("tune", done, len(changes)))
        try:
            if (share := trials.compare(best, replace(best, **change))) < _CLEARLY_BETTER:
                best, gain = replace(best, **change), gain / share
        except ModelError as error:  # Not every model can have every setting.
            failure = error
    if not trials.depth:
        raise ModelError(f"Nothing could be measured. {failure}")
    progress(Progress("tune", len(changes), len(changes)))
    found = {name: getattr(best, name) for name in TUNED}

    def store(data: Json) -> None:
        known = data.get("models")
        data["models"] = (known if isinstance(known, dict) else {}) | {_key(model): found}

    _record().update(store)
    return Tuning(best, gain, trials.depth)


def _changes(usual: Engine) -> Iterator[dict[str, Any]]:
    cores = cpu.usable_cores()
    for threads in sorted(
        {max(1, cores // 2), max(1, cores - 1), cpu.usable_processors()} - {cores}
    ):
        yield {"threads": threads}
    yield {"flash_attn": "off" if usual.flash_attn == "on" else "on"}
    yield {"cache_type": "q8_0"}
    for size in _BATCH_SIZES:
        if size != usual.batch_size:
            yield {"batch_size": size}


class _Trials:
    """Times settings in the midst of a chat, where they differ most."""

    def __init__(self, weights: Weights, cancel: Cancel) -> None:
        self.depth = 0
        self._weights, self._cancel = weights, cancel
        self._deepest = min(_DEEPEST, (weights.trained_context or _DEEPEST) // 2)
        self._seconds_per_token = 0.0
        self._states: dict[str, State] = {}

    def compare(self, best: Engine, challenger: Engine) -> float:
        """Return the challenger's time as a share of the best's. They take turns."""
        count = max(_READ, best.batch_size or 0, challenger.batch_size or 0)
        if count > _READ and count * self._seconds_per_token > _SECONDS_FOR_A_BATCH:
            # A batch this slow is not worth a trial, since it would also delay Stop.
            return math.inf
        with ExitStack() as stack:
            size = self._deepest + count + _WRITTEN
            contexts = [
                stack.enter_context(closing(LlamaContext(self._weights, each, size)))
                for each in (best, challenger)
            ]
            contestants = [(each, each.open_sequence()) for each in contexts]
            rounds = [[self._time(*each, count) for each in contestants] for _ in range(_ROUNDS)]
        # Whatever else the computer does can only add time.
        old, new = (
            _TURN_READS * min(reading for reading, _ in times)
            + _TURN_WRITES * min(writing for _, writing in times)
            for times in zip(*rounds, strict=True)
        )
        return float(new / old)

    def _time(self, context: LlamaContext, sequence: Sequence, count: int) -> tuple[float, float]:
        """Return the seconds to prefill a token, and to generate one."""
        self._fill(context, sequence)
        writing = sorted(self._decode(context, sequence, 1) for _ in range(_WRITTEN))
        return self._decode(context, sequence, count) / count, writing[_WRITTEN // 2]

    def _fill(self, context: LlamaContext, sequence: Sequence) -> None:
        layout = json.dumps(context.settings)
        sequence.clear()
        if layout in self._states and sequence.restore(self._states[layout], self.depth):
            return
        if self.depth:
            self._decode(context, sequence, self.depth)
        else:
            seconds = 0.0
            while seconds < _SECONDS_TO_FILL and (left := self._deepest - len(sequence)):
                seconds += self._decode(context, sequence, min(context.batch_size, left))
            self.depth, self._seconds_per_token = len(sequence), seconds / len(sequence)
        self._states[layout] = sequence.state()

    def _decode(self, context: LlamaContext, sequence: Sequence, count: int) -> float:
        # Varied, so that a mixture of experts uses many of them.
        size = self._weights.vocabulary.size
        tokens = [(len(sequence) + at) * 7919 % size for at in range(count)]
        began = time.perf_counter()
        for start in range(0, count, context.batch_size):
            batch = SequenceTokens(sequence, tokens[start : start + context.batch_size])
            context.decode([batch], self._cancel)
            raise_if_set(self._cancel)
        return time.perf_counter() - began


def _key(model: str) -> str:
    """A result holds for one file, engine and set of devices."""
    devices = [each.description for each in runtime.devices()]
    facts = (model, runtime.VERSION, devices, cpu.usable_cores())
    return xxhash.xxh3_64_hexdigest(json.dumps(facts).encode())


def _record() -> Record:
    return Record(data_folder() / "tuning.json", _FORMAT_VERSION)
