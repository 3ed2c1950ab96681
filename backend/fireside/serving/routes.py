"""The server's ASGI application: its routes, access check and error handler."""

import asyncio
import json
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import TypeVar

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from fireside.models.listing import LocalModel
from fireside.serving.access import check_key, check_source
from fireside.serving.body import json_body
from fireside.serving.embedding_request import embedding_request
from fireside.serving.encoders import ChatEncoder, CompletionEncoder
from fireside.serving.errors import ApiError, api_error_for
from fireside.serving.images import RequestImages
from fireside.serving.request import CompletionRequest, chat_request, text_request
from fireside.serving.response import CompletionResponse, unless_hung_up
from fireside.serving.responses.encoder import ResponseEncoder
from fireside.serving.responses.request import response_request
from fireside.serving.responses.store import ResponseStore
from fireside.serving.schema import Json
from fireside.serving.served_models import ServedModels
from fireside.values.errors import FiresideError, for_user
from fireside.values.info import ModelInfo
from fireside.values.json_fields import unsupported
from fireside.values.openai_content import ReadImage

T = TypeVar("T")
_ROUTES = "/v1/models, /v1/chat/completions, /v1/responses, /v1/completions and /v1/embeddings"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


def application(
    served: ServedModels, key: str, origins: Collection[str], *, is_local: bool
) -> ASGIApp:
    """Build the application. `key` may be empty; `is_local` says that it listens on loopback."""
    # A browser's preflight request has no key, and a page must be able to read why it got a 401.
    shared = CORSMiddleware(
        _guarded(_routes(served), lambda headers: check_key(headers, key)),
        allow_origins=origins,
        allow_methods=("GET", "POST", "DELETE"),
        allow_headers=("*",),
        allow_private_network=True,
        expose_headers=("Retry-After",),
    )
    return _guarded(shared, lambda headers: check_source(headers, origins, is_local=is_local))


def _guarded(inner: ASGIApp, check: Callable[[Headers], None]) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            check(Headers(scope=scope))
        except ApiError as error:
            await _error_response(error)(scope, receive, send)
        else:
            with suppress(ClientDisconnect):
                await inner(scope, receive, send)

    return guard


def _routes(served: ServedModels) -> ASGIApp:
    store, images = ResponseStore(), served.images

    async def models(_request: Request) -> Response:
        offers = await asyncio.to_thread(lambda: [*served.offers(), *served.embeddings.offers()])
        listed = [_model_object(each, served.worker.info) for each in offers]
        return _json({"object": "list", "data": listed})

    async def one_model(request: Request) -> Response:
        model = await asyncio.to_thread(served.find_any, request.path_params["name"])
        return _json(_model_object(model, served.worker.info))

    async def find(name: str) -> LocalModel:
        return served.known(name) or await asyncio.to_thread(served.find, name)

    async def reply(completion: CompletionRequest, encoding: type[CompletionEncoder]) -> Response:
        model = await find(completion.model)
        return CompletionResponse(served, model, completion, encoding(model.name, completion))

    async def chat(request: Request) -> Response:
        completion = await _conversation(request, chat_request, images, "messages")
        return await reply(completion, ChatEncoder)

    async def complete(request: Request) -> Response:
        return await reply(text_request(await json_body(request)), CompletionEncoder)

    async def respond(request: Request) -> Response:
        asked = await _conversation(request, partial(response_request, store), images, "input")
        model = await find(asked.completion.model)
        encoder = ResponseEncoder(model.name, asked, store)
        return CompletionResponse(served, model, asked.completion, encoder)

    async def embeddings(request: Request) -> Response:
        work = served.embeddings.answer(embedding_request(await json_body(request)))
        return Response(await unless_hung_up(work, request.receive), media_type="application/json")

    return Starlette(
        routes=[
            Route("/v1/models", models),
            Route("/v1/models/{name:path}", one_model),
            Route("/v1/chat/completions", chat, methods=["POST"]),
            Route("/v1/completions", complete, methods=["POST"]),
            Route("/v1/responses", respond, methods=["POST"]),
            Route(
                "/v1/responses/{id}", partial(_stored_response, store), methods=["GET", "DELETE"]
            ),
            Route("/v1/embeddings", embeddings, methods=["POST"]),
        ],
        exception_handlers=dict.fromkeys((HTTPException, FiresideError, Exception), _on_error),
    )


async def _conversation(
    request: Request, read: Callable[[object, ReadImage], T], images: RequestImages, param: str
) -> T:
    """Read a request that may hold pictures, in its field `param`."""
    body = await json_body(request, may_have_images=True)
    parsed = await unless_hung_up(images.read(partial(read, body), param), request.receive)
    if parsed is None:
        raise ClientDisconnect
    return parsed


async def _stored_response(store: ResponseStore, request: Request) -> Response:
    response_id = request.path_params["id"]
    if request.method == "DELETE":
        store.delete(response_id)
        return _json({"id": response_id, "object": "response", "deleted": True})
    if request.query_params.get("stream") == "true":
        raise unsupported("streaming a stored response", "stream")
    return _json(store.response(response_id))


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = f"There is no {request.method} {request.url.path}. Fireside serves {_ROUTES}."
        return _error_response(ApiError(message, code="unknown_url", status=error.status_code))
    return _error_response(api_error_for(for_user(error)))


def _error_response(error: ApiError) -> Response:
    return _json(error.as_json(), error.status)


def _json(content: Json, status: int = 200) -> Response:
    # In ASCII, since an error may quote half of a surrogate pair.
    return Response(json.dumps(content), status, _HEADERS.get(status), "application/json")


def _model_object(model: LocalModel, loaded: ModelInfo | None) -> Json:
    created = 0
    with suppress(OSError):
        created = int(model.path.stat().st_mtime)
    known = {"id": model.name, "object": "model", "created": created, "owned_by": "fireside"}
    info = loaded if loaded and loaded.path == model.path else None
    # These are the fields of OpenRouter and llama-server, since OpenAI has none.
    architecture = {
        "input_modalities": ["text", "image"] if (info or model).can_see else ["text"],
        "output_modalities": ["text" if model.is_for_chat else "embeddings"],
    }
    context = {"context_length": info.context} if info else {}
    return known | {"use": model.use, "architecture": architecture} | context
