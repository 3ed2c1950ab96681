"""Finding out whether a remote model can see, from what its server says."""

import re
from collections.abc import Mapping
from contextlib import suppress

from fireside.remote.connection import Connection, Json
from fireside.remote.service import RemoteModel
from fireside.values.errors import RemoteError

_OLLAMA, _LM_STUDIO = "library", "organization_owner"
# Refusals have no common status or code. 413 is a request that its pictures have made too large.
_REFUSAL = re.compile(r"image|picture|\bvision|multi-?modal|must be a string|error 413", re.I)


def stated_vision(connection: Connection, answer: Json) -> Mapping[str, bool]:
    """Return whether each model can see, for those of which the server says so.

    `answer` is its list of models. Ollama and LM Studio say it only in an API of their own.
    """
    owners = {each["id"]: str(each.get("owned_by")) for each in answer["data"]}
    stated = _in_list(answer)
    with suppress(RemoteError):  # An old version, or a proxy that passes only OpenAI's routes.
        if _OLLAMA in owners.values():
            for name in owners:
                stated |= _at_ollama(connection, name)
        elif _LM_STUDIO in owners.values():
            stated |= _at_lm_studio(connection)
    return stated


def refuses_images(error: RemoteError, model: RemoteModel) -> bool:
    """Return whether a request has failed because of its pictures, by the server's words."""
    words = str(error).replace(model.service.host, "").replace(model.name, "")
    return bool(_REFUSAL.search(words))


def _in_list(answer: Json) -> dict[str, bool]:
    """OpenRouter, llama-server and Fireside have `architecture`; older llama-servers `models`."""
    stated = {}
    with suppress(KeyError, TypeError):
        stated = {it["model"]: "multimodal" in it["capabilities"] for it in answer["models"]}
    for each in answer["data"]:
        with suppress(KeyError, TypeError):
            stated[each["id"]] = "image" in each["architecture"]["input_modalities"]
    return stated


def _at_ollama(connection: Connection, name: str) -> dict[str, bool]:
    shown: Json = {}
    connection.request("../api/show", {"model": name}, shown.update)
    able = shown.get("capabilities")
    return {name: "vision" in able} if isinstance(able, list) else {}


def _at_lm_studio(connection: Connection) -> dict[str, bool]:
    def take(answer: Json) -> None:
        stated.update((each["id"], each["type"] == "vlm") for each in answer["data"])

    stated: dict[str, bool] = {}
    connection.request("../api/v0/models", None, take)
    return stated
