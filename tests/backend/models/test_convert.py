import numpy as np
import pytest

import fireside
from fireside import Cancel, CancelledError, FiresideError
from fireside.models import listing
from tests import tiny_checkpoint as tiny

TOKENS = list(range(40, 100))
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8,
    "low_freq_factor": 1,
    "high_freq_factor": 4,
    "original_max_position_embeddings": 64,
}
# Over 64 positions the eight rotations turn 10.2, 4.7, 2.154, 0.99 times and fewer. Only the third
# lies between 1 and 4: its share of full speed is (2.154 - 1) / 3.
LLAMA3_SLOWING = np.array([1, 1, 1 / (0.3847 + 0.6153 / 8), 8, 8, 8, 8, 8])


@pytest.fixture
def convert(hub):
    def pull(changes=None):
        hub.repositories["a/Tiny-Llama"] = tiny.repository(changes)
        return fireside.pull("a/Tiny-Llama")

    return pull


def assert_same_logits(model, expected):
    model.slots.idle[-1].extend(TOKENS, Cancel())
    # Q8_0 costs up to 8% here. A wrong rotation or row order costs over 50%.
    assert (model.slots.idle[-1].sequence.logits[-1] - expected).std() < 0.12 * expected.std()


@pytest.mark.parametrize("kind", ["BF16", "F16", "F32"])
def test_the_converted_model_computes_what_the_checkpoint_does(convert, load_inner, kind):
    path = convert({"model.safetensors": tiny.safetensors(tiny.weights(), kind)})
    model = load_inner(path)
    assert_same_logits(model, tiny.logits(tiny.weights(), TOKENS))
    assert (model.info.name, model.info.quantization) == ("Tiny Llama", "Q8_0")
    assert not list(path.parent.rglob("*.safetensors"))


@pytest.mark.parametrize(
    ("scaling", "slowing"), [(LLAMA3_ROPE, LLAMA3_SLOWING), ({"type": "linear", "factor": 4.0}, 4)]
)
def test_rope_scaling(convert, load_inner, scaling, slowing):
    model = load_inner(convert({"config.json": tiny.config(rope_scaling=scaling)}))
    assert_same_logits(model, tiny.logits(tiny.weights(), TOKENS, slowing))


def test_tied_embeddings_in_two_shards(convert, load_inner):
    weights = tiny.weights()
    del weights["lm_head.weight"]
    shards = {
        f"model-0000{n + 1}-of-00002.safetensors": tiny.safetensors(
            dict(list(weights.items())[n::2])
        )
        for n in range(2)
    }
    config = tiny.config(tie_word_embeddings=True)
    path = convert({"model.safetensors": None, "config.json": config} | shards)
    assert_same_logits(load_inner(path), tiny.logits(weights, TOKENS))


@pytest.mark.parametrize(
    ("tokenizer", "text", "spellings"),
    [
        (tiny.tokenizer(), "the th</s>", ["the", "Ġ", "th", "</s>"]),
        (tiny.sentencepiece_tokenizer(), "abc ab!", ["▁", "a", "bc", "▁", "ab", "<0x21>"]),
    ],
)
def test_the_tokenizer_merges_in_its_own_order(convert, load_inner, tokenizer, text, spellings):
    model = load_inner(convert({"tokenizer.json": tokenizer}))
    vocabulary = model.context.weights.vocabulary
    assert [vocabulary.spelling(token) for token in vocabulary.tokenize(text)] == spellings
    assert (model.info.template.text, model.info.markup.eos) == (
        "{{ messages[0].content }}",
        "</s>",
    )


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"config.json": tiny.config(architectures=["GPT2LMHeadModel"])}, "is GPT2LMHeadModel"),
        ({"config.json": tiny.config(quantization_config={"quant_method": "awq"})}, "by awq"),
        ({"config.json": tiny.config(rope_scaling={"type": "yarn"})}, "yarn rope"),
        ({"config.json": tiny.config(hidden_act="gelu")}, "hidden_act is gelu"),
        ({"config.json": tiny.config(attention_bias=True)}, "attention_bias"),
        ({"config.json": tiny.config(vocab_size=99)}, "more tokens than"),
        ({"config.json": b"{"}, "malformed"),
        ({"tokenizer.json": None}, "no tokenizer.json"),
        ({"tokenizer.json": tiny.tokenizer(normalizer={"type": "NFC"})}, "NFC"),
        ({"tokenizer.json": tiny.tokenizer(model={"type": "Unigram"})}, "Unigram"),
    ],
)
def test_a_refusal_names_its_reason_before_the_weights_are_fetched(convert, hub, changes, reason):
    with pytest.raises(FiresideError, match=f"cannot be converted: .*{reason}"):
        convert(changes)
    assert "model.safetensors" not in dict(hub.transfers)


@pytest.mark.parametrize(
    ("weights", "reason"),
    [
        (tiny.safetensors(tiny.weights(), "I8"), "stored as I8"),
        (tiny.safetensors(tiny.weights() | {"extra": np.ones(2)}), "unknown tensor extra"),
        (tiny.safetensors(dict(list(tiny.weights().items())[:-1])), "lacks the tensor lm_head"),
        (tiny.safetensors(tiny.weights() | {"model.norm.weight": np.ones(2)}), r"is \(2,\)"),
        (tiny.safetensors(tiny.weights())[:-9], "cut off"),
    ],
    ids=range(5),
)
def test_odd_weights_are_refused_by_name(convert, weights, reason):
    with pytest.raises(FiresideError, match=reason):
        convert({"model.safetensors": weights})
    assert listing.scan(Cancel()) == []


def test_a_cancelled_conversion_keeps_the_download(hub):
    hub.repositories["a/b"], cancel = tiny.repository(), Cancel()
    with pytest.raises(CancelledError):
        fireside.pull(
            "a/b", cancel=cancel, progress=lambda now: now.stage == "convert" and cancel.set()
        )
    assert listing.scan(Cancel()) == []
    hub.transfers.clear()
    assert fireside.pull("a/b").name == "b-Q8_0.gguf"
    assert hub.transfers == []


def test_another_quantization_is_refused(hub):
    hub.repositories["a/b"] = tiny.repository()
    with pytest.raises(FiresideError, match="converts to Q8_0, not Q4_0"):
        fireside.pull("a/b:Q4_0")
