"""The Vulkan engine at work. Functions that are no tests run in the GPU's process."""

import functools
import json
import re
import shutil
from collections import deque
from contextlib import closing
from pathlib import Path

import pytest

import fireside
from fireside import Cancel, Engine, Logprob, Message, Piece, Progress
from fireside.decode.speculative.budget import DraftBudget, DraftPlan
from fireside.engine.job import Job, Priority
from fireside.engine.loaded_model import LoadedModel
from fireside.models.inspect import inspect_model
from fireside.native.context import LlamaContext
from fireside.values.events import ignore_progress
from fireside.values.plan import Placement
from fireside.values.request import TurnRequest
from fireside.values.work import ReadAhead
from tests.helpers import chat, greedy
from tests.pictures import drawn

FOX = "the quick brown fox jumps over the lazy dog"


def load(path, **options):
    return fireside.load(path, engine=Engine(context=512, cache=False, threads=1, **options))


def test_doctor_names_the_gpu(gpu):
    report = gpu.command("doctor").stdout
    assert re.search(r"Device +Vulkan0: llvmpipe.* free", report)
    assert not re.search("^GPU", report, re.MULTILINE)


def test_a_reply_is_on_the_gpu_unless_asked_otherwise(gpu, scripted):
    command = ("run", scripted("Hello", " there"), "Hi", "--json")
    replies = [json.loads(gpu.command(*command, *it).stdout) for it in ([], ["--gpu-layers", "0"])]
    assert [(it["text"], it["gpu"]) for it in replies] == [
        ("Hello there", True),
        ("Hello there", False),
    ]


def test_the_engine_works_with_copies_for_links_as_pip_installs_it(
    gpu, scripted, monkeypatch, tmp_path
):
    monkeypatch.setenv("LLAMA_CPP_LIB_PATH", str(shutil.copytree(gpu.engine, tmp_path / "engine")))
    assert gpu.command("run", scripted("Hello"), "Hi", "--gpu-layers", "0").stdout == "Hello\n"


def stop_and_ask_again(path):
    def stopped_at(is_the_moment):
        cancel = Cancel()
        for event in model.stream(FOX * 3, sampling=greedy(200), cancel=cancel):
            if is_the_moment(event):
                cancel.set()
        return event.finish, event.generated_tokens

    with load(path, batch_size=32, speculate="off") as model:
        reading = stopped_at(lambda it: isinstance(it, Progress) and it.done > 0)
        writing = stopped_at(lambda it: isinstance(it, Piece))
        after = model.reply(FOX * 3, sampling=greedy(12))
    with load(path, batch_size=32, speculate="off") as model:
        return (
            reading,
            writing,
            after.gpu,
            after.text,
            model.reply(FOX * 3, sampling=greedy(12)).text,
        )


@pytest.mark.parametrize("kind", ["attention", "sliding"])
def test_stop_ends_reading_and_writing_and_changes_no_later_reply(gpu, babblers, kind):
    reading, writing, is_on_gpu, after, fresh = gpu.call(stop_and_ask_again, babblers[kind])
    assert (reading, writing[0], writing[1] <= 2) == (["cancelled", 0], "cancelled", True)
    assert (is_on_gpu, after) == (True, fresh)


def reply_with_and_without_reading_ahead(path):
    def turn(text):
        return TurnRequest(messages=tuple(chat(text)), sampling=greedy(12), chat="one")

    def reply_after(drafts):
        engine, cancel = Engine(context=512, cache=False, threads=1), Cancel()
        with closing(LoadedModel(inspect_model(Path(path)), engine, cancel, ignore_progress)) as it:
            for draft in drafts:
                steps = it.read_ahead(ReadAhead(turn(draft), draft == FOX), cancel).run()
                deque(it.scheduler.run_alone(Job(steps, Priority.READ_AHEAD, cancel)), maxlen=0)
            *_, reply = it.run(turn(FOX), cancel)
        return reply.gpu, reply.text, reply.prompt_tokens - reply.reused_tokens

    return reply_after([]), reply_after(["the quick cat sat", "the quick brown fox ", FOX])


@pytest.mark.parametrize("kind", ["attention", "hybrid"])
def test_reading_ahead_changes_no_reply(gpu, babblers, kind):
    plain, ahead = gpu.call(reply_with_and_without_reading_ahead, babblers[kind])
    (is_on_gpu, text, unread), (*same, unread_after_drafts) = plain, ahead
    assert (is_on_gpu, same) == (True, [True, text])
    # A model that needs checkpoints reads the last word and the markup after it at Enter.
    assert unread_after_drafts < (1 if kind == "attention" else unread)


def reply_with_and_without_drafts(path):
    def recording(context, batch, *others):
        sizes.append(sum(each.outputs for each in batch))
        return decode(context, batch, *others)

    def reply(**options):
        sizes.clear()
        with load(path, **options) as model:
            reply = model.reply(FOX, sampling=greedy(40))
        return reply.gpu, reply.text, max(sizes) > 1

    sizes, decode, LlamaContext.decode = [], LlamaContext.decode, recording
    # Drafts at every chance, so that many guesses are taken back.
    DraftBudget.plan = lambda _, chance, most, cost=0: DraftPlan(2 + cost, min(most, 5))
    return reply(speculate="off"), reply(), reply(draft_model=path)


def test_drafts_change_no_reply(gpu, babbler):
    plain, from_the_text, from_a_model = gpu.call(reply_with_and_without_drafts, babbler)
    assert plain[::2] == [True, False]
    assert from_the_text == from_a_model == [True, plain[1], True]


def look_before_and_after_the_weights_move(path, gpu_layers):
    def likeliest(image):
        events = model.stream(
            [Message("user", "hi", parts=[image])], logprobs=0, sampling=greedy(1)
        )
        return [[it.token, it.logprob] for it in events if isinstance(it, Logprob)]

    with load(path, batch_size=32, gpu_layers=int(gpu_layers)) as model:
        first, context = likeliest(drawn(seed=1)), model._loaded.context
        context.resize(context.cells, context.capacity, Placement())
        second = likeliest(drawn(size=(48, 80), seed=2))
        return model._loaded.allocator.projector_loaded_on, first + second


@pytest.mark.parametrize("kind", ["tiles", "mrope", "non_causal"])
def test_pictures_are_encoded_on_the_gpu_as_on_the_cpu(gpu, seeing_babblers, kind):
    look = functools.partial(
        gpu.call, look_before_and_after_the_weights_move, seeing_babblers[kind]
    )
    (device, tokens), (no_device, expected) = look("-1"), look("0")
    assert (device, no_device) == ("Vulkan0", "")
    assert tokens == [[token, pytest.approx(logprob, abs=0.1)] for token, logprob in expected]


def allocate_in_turn(*sizes):
    import ctypes

    from fireside.native.runtime import devices, ggml_function

    pointer = ctypes.c_void_p
    [card] = (each for each in devices() if each.is_gpu)
    memory = ggml_function("ggml_backend_dev_buffer_type", pointer, pointer)(card.pointer)
    allocate = ggml_function("ggml_backend_buft_alloc_buffer", pointer, pointer, ctypes.c_size_t)
    return [bool(allocate(memory, int(size))) for size in sizes]


def test_the_drivers_memory_can_run_out(gpu):
    gpu.limit_memory(50_000_000)
    assert gpu.call(allocate_in_turn, "60000000", "30000000", "30000000", "1000000") == [
        False,
        True,
        False,
        True,
    ]
