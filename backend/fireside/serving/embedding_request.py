"""The body of `POST /v1/embeddings`, and the answer to it."""

import base64
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from fireside.models.prefixes import Kind
from fireside.serving.errors import ApiError
from fireside.serving.fields import read_body
from fireside.values.cancel import Cancel
from fireside.values.errors import InputError, TooLongError

if TYPE_CHECKING:
    from fireside.embedding.embedder import Embedder

MOST_INPUTS = 2048
_KINDS: dict[str, Kind] = {"query": "query", "passage": "passage", "document": "passage", "": None}


class EmbeddingRequest(Struct, kw_only=True):
    """Once it is read, `input` is a list of texts or a list of lists of token ids."""

    input: Any
    model: str = ""
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: Annotated[int, Meta(ge=1)] | None = None
    input_type: Literal["query", "passage", "document", ""] = ""
    truncate: bool = False


def embedding_request(body: object) -> EmbeddingRequest:
    request, _ = read_body(body, EmbeddingRequest)
    given = request.input
    is_one = isinstance(given, str) or (isinstance(given, list) and _are(int, given))
    inputs = request.input = [given] if is_one else given
    if not isinstance(inputs, list) or not (
        _are(str, inputs) or (_are(list, inputs) and all(_are(int, each) for each in inputs))
    ):
        message = "input must be a text, a list of token ids, or a list of either."
        raise ApiError(message, "input", "invalid_type")
    if not all(inputs):
        raise ApiError("input must not be empty, or hold an empty item.", "input", "invalid_value")
    if len(inputs) > MOST_INPUTS:
        message = f"input has {len(inputs):,} items, and may have {MOST_INPUTS:,}."
        raise ApiError(message, "input", "array_above_max_length")
    if not _are(str, inputs) and (request.input_type or request.truncate):
        param = "input_type" if request.input_type else "truncate"
        raise ApiError(f"{param} is for texts, and not for token ids.", param, "invalid_value")
    return request


def answer(request: EmbeddingRequest, name: str, embedder: "Embedder", cancel: Cancel) -> bytes:
    """Embed the inputs, and return the response's JSON."""
    if (request.dimensions or 0) > embedder.dimensions:
        message = f"dimensions may be {embedder.dimensions:,} at most for this model."
        raise ApiError(message, "dimensions", "invalid_value")
    try:
        sequences = _tokens(request, embedder, cancel)
    except InputError as error:
        code = "context_length_exceeded" if isinstance(error, TooLongError) else "invalid_value"
        raise ApiError(str(error), "input", code) from error
    vectors = embedder.embed_tokens(sequences, cancel, request.dimensions)
    rows = (
        base64.b64encode(row.astype("<f4").tobytes()).decode()
        if request.encoding_format == "base64"
        else row.tolist()
        for row in vectors
    )
    data = [{"object": "embedding", "index": at, "embedding": row} for at, row in enumerate(rows)]
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), sum(map(len, sequences)))
    return msgspec.json.encode({"object": "list", "data": data, "model": name, "usage": usage})


def _tokens(request: EmbeddingRequest, embedder: "Embedder", cancel: Cancel) -> list[list[int]]:
    if not _are(str, request.input):
        return [embedder.complete(each) for each in request.input]
    tokenized = embedder.tokenize(request.input, _KINDS[request.input_type], cancel)
    cut = next((at for at, each in enumerate(tokenized) if each.is_cut), None)
    if cut is not None and not request.truncate:
        raise TooLongError(
            f"input[{cut}] is longer than the {embedder.context:,} tokens that this model reads. "
            "Split it, or set truncate to true."
        )
    return [each.tokens for each in tokenized]


def _are(kind: type, items: list[Any]) -> bool:
    return all(type(each) is kind for each in items)  # `isinstance` takes true for an int.
