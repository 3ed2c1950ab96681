from contextlib import closing

import numpy as np
import pytest

import fireside
from fireside import Cancel, FiresideError
from fireside.embedding.embedder import Embedder
from fireside.models.prefixes import prefixes
from tests import tiny_embedder as tiny
from tests.tiny_checkpoint import safetensors

# Q8_0 costs under 0.001 here. A wrong pooling or position costs over 0.05.
SAME = pytest.approx(1, abs=0.002)
TEXT, TOKENS = "the cafe", tiny.tokens("the", "cafe")


@pytest.fixture
def convert(hub, cleanup):
    def pull(changes=None, name="a/tiny"):
        hub.repositories[name] = tiny.repository(changes)
        return cleanup.enter_context(closing(Embedder(fireside.pull(name), threads=1)))

    return pull


def tokens_of(embedder, text, kind=None):
    return embedder.tokenize([text], kind, Cancel())[0].tokens


@pytest.mark.parametrize(
    ("stated", "pooling"),
    [
        ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}, "mean"),
        ({"pooling_mode_cls_token": True}, "cls"),
        ({"pooling_mode": "lasttoken"}, "lasttoken"),
    ],
)
def test_the_converted_model_computes_what_the_checkpoint_does(convert, stated, pooling):
    [vector] = convert({"1_Pooling/config.json": stated}).embed([TEXT], None, Cancel())
    assert vector @ tiny.vector(TOKENS, pooling) == SAME


def test_xlm_roberta_has_unigrams_and_counts_positions_from_two(convert):
    weights = {f"roberta.{name}": each for name, each in tiny.weights().items()}
    embedder = convert(
        {
            "config.json": tiny.config(model_type="xlm-roberta", pad_token_id=1),
            "tokenizer.json": tiny.unigram(),
            "sentence_bert_config.json": None,
            "model.safetensors": safetensors(weights | {"lm_head.bias": np.ones(2)}, "F16"),
        }
    )
    text, pieces = "the  éing A北😀", ("<s>", "▁the", "▁é", "ing", "▁", "A", "北", "<unk>", "</s>")
    ids = [tiny.UNIGRAMS.index(each) for each in pieces]
    assert (tokens_of(embedder, text), embedder.context) == (ids, tiny.POSITIONS - 2)
    assert embedder.embed([text], None, Cancel())[0] @ tiny.vector(ids, first_position=2) == SAME


def test_wordpiece_splits_as_the_reference_does(convert):
    embedder = convert()
    cases = {
        "The CAFÉ!": ("the", "cafe", "!"),
        "cafe\u0301ing北a": ("cafe", "##ing", "北", "a"),
        "한": ("\u1112", "##\u1161", "##\u11ab"),
        "का": ("\u0915", "##\u093e"),
        "a😀 b\0c\fd\ud83d": ("[UNK]", "b", "##c", "##d", "[UNK]"),
        f"the {'a' * 101}!": ("the", "[UNK]", "!"),
        " ": (),
    }
    assert {it: tokens_of(embedder, it) for it in cases} == {
        text: tiny.tokens(*pieces) for text, pieces in cases.items()
    }


def test_a_cased_model_keeps_capitals_and_accents(convert):
    embedder = convert({"tokenizer.json": tiny.wordpiece(lowercase=False)})
    assert tokens_of(embedder, "The café cafe") == tiny.tokens("[UNK]", "[UNK]", "cafe")


def test_stated_prompts_outrank_the_family(convert):
    stated = {"prompts": {"query": "a ", "document": "b ", "c": "c "}, "default_prompt_name": "c"}
    embedder = convert({"config_sentence_transformers.json": stated}, "a/e5-tiny")
    found = [tokens_of(embedder, "the", kind) for kind in ("query", "passage", None)]
    assert found == [tiny.tokens(each, "the") for each in "abc"]


@pytest.mark.parametrize(
    ("name", "file", "query", "passage"),
    [
        ("Multilingual E5 Small", "model.gguf", "query: ", "passage: "),
        ("", "multilingual-e5-large-instruct-q8_0.gguf", "Instruct:", ""),
        ("nomic-embed-text-v1.5", "sha256-e5", "search_query: ", "search_document: "),
        ("Bge Small En v1.5", "a.gguf", "Represent", ""),
        ("", "snowflake-arctic-embed-m-v1.5.gguf", "Represent", ""),
        ("Snowflake Arctic Embed L v2.0", "a.gguf", "query: ", ""),
        ("Embeddinggemma 300m", "a.gguf", "task: search", "title: none | text: "),
        ("Bge M3", "bge-m3.gguf", "", ""),
        ("all-MiniLM-L6-v2", "sha256-12e5ab", "", ""),
    ],
)
def test_a_known_family_gets_its_prefixes(name, file, query, passage):
    found = prefixes({"general.name": name}, file)
    assert (found["query"][: len(query) or None], found["passage"]) == (query, passage)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"1_Pooling/config.json": None}, "no embedding model"),
        ({"1_Pooling/config.json": {"pooling_mode_max_tokens": True}}, "pooling is max_tokens"),
        ({"modules.json": [{"type": "sentence_transformers.models.Dense"}]}, "Dense"),
        ({"config.json": tiny.config(model_type="mpnet")}, "architecture is mpnet"),
        ({"config.json": tiny.config(position_embedding_type="alibi")}, "alibi"),
        ({"config.json": tiny.config(vocab_size=9)}, "more tokens than"),
        ({"tokenizer.json": tiny.unigram() | {"normalizer": {"type": "NFKC"}}}, "NFKC"),
        ({"tokenizer.json": tiny.unigram() | {"post_processor": None}}, "one token before"),
    ],
)
def test_a_refusal_names_its_reason_before_the_weights_are_fetched(convert, hub, changes, reason):
    with pytest.raises(FiresideError, match=f"cannot be converted: .*{reason}"):
        convert(changes)
    assert "model.safetensors" not in dict(hub.transfers)
