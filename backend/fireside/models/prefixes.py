"""The words that an embedding model was trained to find before a query and before a passage."""

import re
from collections.abc import Mapping
from typing import Any, Literal

Kind = Literal["query", "passage"] | None
"""What a text is for. With `None` it is embedded as it is, unless the model names a default."""
PREFIX_KEYS: dict[Kind, str] = {
    "query": "fireside.embedding.query_prefix",
    "passage": "fireside.embedding.passage_prefix",
    None: "fireside.embedding.default_prefix",
}
"""GGUF has no keys for prefixes, so Fireside's converter uses these."""

_INSTRUCTION = (
    "Instruct: Given a web search query, retrieve relevant passages that answer the query\nQuery:"
)
# Most models state their prefixes only on their model card. The first family that matches counts.
_FAMILIES = {
    r"\be5\b.*\binstruct\b": (f"{_INSTRUCTION} ", ""),
    r"\be5\b": ("query: ", "passage: "),
    r"\bnomic embed text\b|\bmodernbert embed\b": ("search_query: ", "search_document: "),
    r"\bembedding ?gemma\b": ("task: search result | query: ", "title: none | text: "),
    r"\bqwen3 embedding\b": (_INSTRUCTION, ""),
    r"\barctic embed ?(\w+ v)?2\b": ("query: ", ""),
    r"\bbge \w+ zh\b": ("为这个句子生成表示以用于检索相关文章：", ""),  # noqa: RUF001
    r"\bbge \w+ en\b|\bmxbai embed large\b|\barctic embed\b": (
        "Represent this sentence for searching relevant passages: ",
        "",
    ),
}
_NAME_KEYS = ("general.name", "general.basename")


def prefixes(metadata: Mapping[str, Any], file_name: str) -> dict[Kind, str]:
    """Return the prefixes that a GGUF file states, or else those of the family that it is from."""
    stated = {kind: str(metadata.get(key) or "") for kind, key in PREFIX_KEYS.items()}
    if any(stated.values()):
        return stated
    for name in (*(str(metadata.get(key, "")) for key in _NAME_KEYS), file_name):
        words = re.sub(r"[\W_]+", " ", name.lower())
        for pattern, (query, passage) in _FAMILIES.items():
            if re.search(pattern, words):
                return {"query": query, "passage": passage, None: ""}
    return stated
