"""Whatever a user does, one slot equals a fresh evaluation of the prompt."""

import shutil

import hypothesis.strategies as st
import numpy as np
import pytest
from hypothesis import settings
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from fireside import Cancel, Engine, Message, Overflow, Sampling
from fireside.engine import allocator
from fireside.engine.loaded_model import LoadedModel
from fireside.models.inspect import inspect_model
from fireside.values.events import ignore_progress
from fireside.values.messages import with_reply
from fireside.values.request import TurnRequest
from tests.helpers import fresh_logits

texts = st.builds(
    lambda word, count: word * count, st.text("abc d", min_size=1, max_size=4), st.integers(1, 45)
)
lengths = st.integers(1, 50)


class Chatting(RuleBasedStateMachine):
    def __init__(self, path, fresh, window, home):
        super().__init__()
        shutil.rmtree(home, ignore_errors=True)
        self.path, self.fresh, self.window = path, fresh, window
        self.messages, self.other_chat = (), ()
        self.model = self.load()

    def load(self):
        engine = Engine(threads=1, context=self.window, speculate="off")
        return LoadedModel(inspect_model(self.path), engine, Cancel(), ignore_progress)

    def teardown(self):
        self.model.close()

    def reply(self, length, cancel_after=None):
        def compare(ids, logits, reply):
            if len(reply) in (0, length - 1):
                assert len(slot.tokens) == len(slot.sequence)
                assert reply or slot.tokens == list(self.model.view(request).tokens)
                expected = fresh_logits(self.fresh, slot.tokens)[ids]
                np.testing.assert_allclose(
                    logits[expected > -50], expected[expected > -50], atol=0.02
                )
            return logits

        [slot], cancel = self.model.slots.idle, Cancel()
        request = TurnRequest(
            messages=self.messages,
            system="keep it short " * 3,
            sampling=Sampling(seed=length, max_tokens=length, samplers=[compare]),
            overflow=Overflow(mode="recalculate"),
        )
        for count, event in enumerate(self.model.run(request, cancel)):  # noqa: B007
            if count == cancel_after:
                cancel.set()
        self.messages = with_reply(self.messages, event.text, "")

    @rule(text=texts, length=lengths, cancel_after=st.none() | st.integers(0, 8))
    def send(self, text, length, cancel_after):
        if self.messages and self.messages[-1].role == "user":
            self.messages = self.messages[:-1]
        self.messages += (Message("user", text),)
        self.reply(length, cancel_after)

    @precondition(lambda self: self.messages)
    @rule(place=st.integers(0, 99), text=texts, keeps_the_rest=st.booleans())
    def edit(self, place, text, keeps_the_rest):
        at = place % len(self.messages)
        rest = self.messages[at + 1 :] if keeps_the_rest else ()
        self.messages = (*self.messages[:at], Message(self.messages[at].role, text), *rest)
        self.reply(5)

    @precondition(lambda self: self.messages)
    @rule(length=lengths)
    def regenerate(self, length):
        if self.messages[-1].role == "assistant":
            self.messages = self.messages[:-1]
        self.reply(length)

    @rule()
    def switch_chats(self):
        self.messages, self.other_chat = self.other_chat, self.messages

    @rule()
    def restart(self):
        self.model.close()
        self.model = self.load()


@pytest.mark.parametrize("window", [512, None])
def test_the_logits_match_a_fresh_evaluation(any_babbler, load_inner, home, monkeypatch, window):
    monkeypatch.setattr(allocator, "FIRST_CELLS", 256)  # So that an automatic context grows often.
    fresh = load_inner(any_babbler, cache=False, context=4096)
    run_state_machine_as_test(
        lambda: Chatting(any_babbler, fresh, window, home),
        settings=settings(max_examples=10, stateful_step_count=30),
    )
