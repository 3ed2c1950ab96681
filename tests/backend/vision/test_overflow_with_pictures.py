"""A full context drops whole pictures, and what stays is not encoded again."""

import pytest

from fireside import Cancel, FiresideError, Message, Overflow, Sampling
from fireside.values.parts import Image
from tests import tiny_vision
from tests.helpers import rewrite_model
from tests.seeing import answer, asking, assert_alike, blotches, held_prompt, prompt_of, showing

IMAGES = [blotches(seed, (96, 64) if seed % 2 else (40, 72)) for seed in range(8)]


@pytest.fixture
def shallow(any_seeing_babbler, tmp_path):
    """With its first attention silent, a key depends on no other, so a shift changes nothing."""
    (folder := tmp_path / "shallow").mkdir()
    path = rewrite_model(
        any_seeing_babbler,
        folder / any_seeing_babbler.name,
        change_tensor=lambda name, data: data * (name != "blk.0.attn_output.weight"),
    )
    tiny_vision.write_projector(tiny_vision.projector_of(path), path.stem)
    return path


def checking(model, reference, tokens):
    """Return sampling that compares the logits with the helper's for what the slot holds."""

    def compare(ids, logits, reply):
        [job] = model.scheduler.jobs
        if len(reply) % 25 == 0:
            assert_alike(logits, reference.logits(held_prompt(model, job.slot, IMAGES))[ids])
        return logits

    return Sampling(seed=1, max_tokens=tokens, samplers=[compare])


@pytest.mark.parametrize("mode", ["shift", "recalculate"])
def test_a_chat_of_pictures_goes_on_for_ever(load_inner, shallow, reference_for, encoded, mode):
    model, reference = load_inner(shallow, context=512, speculate="off"), reference_for(shallow)
    messages, reuse = [], []
    for image in IMAGES:
        messages.append(showing(image))
        options = {"overflow": Overflow(mode=mode, share=0.2), "system": "be brief"}
        view = model.view(asking(*messages, **options))
        kept = prompt_of(view)
        assert [each if each >= 0 else None for each in view.tokens] == reference.tokens(kept)
        reply = answer(model, *messages, sampling=checking(model, reference, 30), **options)
        reuse.append(reply.reused_tokens)
        messages.append(Message("assistant", reply.text))
    shown = [each for each in kept if isinstance(each, Image)]
    assert shown == IMAGES[-len(shown) :] != IMAGES
    assert len(encoded) == len(set(encoded))
    if (mode, shallow.stem) == ("shift", "tiles"):
        assert min(reuse[1:]) > 80


@pytest.mark.parametrize("mode", ["shift", "recalculate"])
def test_a_reply_that_overflows_parts_no_picture(load_inner, shallow, reference_for, mode):
    model = load_inner(shallow, context=384, speculate="off")
    messages = (showing(IMAGES[0]), Message("assistant", "a cat"), showing(*IMAGES[1:3]))
    sampling = checking(model, reference_for(shallow), 400)
    reply = answer(model, *messages, sampling=sampling, overflow=Overflow(mode=mode))
    assert reply.generated_tokens == 400


def test_pictures_that_can_never_fit_are_refused_before_any_is_encoded(
    load_inner, any_seeing_babbler, encoded
):
    model = load_inner(any_seeing_babbler, context=256)
    assert sum(model.count(each, Cancel()) for each in IMAGES) > 256
    with pytest.raises(FiresideError, match="256"):
        answer(model, showing(*IMAGES))
    assert not encoded
