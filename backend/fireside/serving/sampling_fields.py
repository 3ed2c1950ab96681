"""The sampling options in a request's body. OpenAI's have the same names as ours."""

import math
import re
from dataclasses import replace
from typing import Any, TypeVar

from fireside.serving import schema
from fireside.serving.fields import read_body
from fireside.values.domains import Number
from fireside.values.errors import FieldError, InputError
from fireside.values.json_fields import present_fields
from fireside.values.options import Option, declared
from fireside.values.sampling import MAX_SEED, Sampling

Body = TypeVar("Body", bound=schema.Body)
# OpenAI's ranges, where they are narrower than those of our options.
_RANGES = {
    "temperature": Number(0, 2),
    "frequency_penalty": Number(-2, 2),
    "presence_penalty": Number(-2, 2),
}
# Our names for the options that other servers call something else.
_OUR_NAMES = {
    **dict.fromkeys(("n_predict", "num_predict", "max_new_tokens"), "max_tokens"),
    "repetition_penalty": "repeat_penalty",
    "typical_p": "typical",
    "tfs_z": "tfs",
    "mirostat_tau": "mirostat_ent",
    "mirostat_eta": "mirostat_lr",
    "dynatemp_exponent": "dynatemp_exp",
}
_TOKEN_ID = re.compile("[0-9]{1,9}")


def split_body(value: object, shape: type[Body]) -> tuple[Body, dict[str, Any], list[str]]:
    """Return the body, the sampling options that it sets, and any notices about its fields."""
    given, options = present_fields(value), declared(Sampling)
    options |= {name: replace(options[name], domain=domain) for name, domain in _RANGES.items()}
    options |= {other: replace(options[name], name=other) for other, name in _OUR_NAMES.items()}
    names = [name for name in options if name in given and name not in shape.__struct_fields__]
    sampling = {name: given[name] for name in names}
    body, notices = read_body(given, shape, options)
    if body.seed is not None:  # OpenAI takes any integer as a seed, even a negative one.
        sampling["seed"] = body.seed % (MAX_SEED + 1)
    if body.logit_bias is not None:
        sampling["logit_bias"] = _biases(body.logit_bias)
    chosen = {_OUR_NAMES.get(name, name): clean(options[name], it) for name, it in sampling.items()}
    if most := body.max_completion_tokens or body.max_output_tokens:
        chosen["max_tokens"] = most
    return body, chosen, notices


def clean(option: Option, value: object) -> Any:
    """Return an option's value, or raise an error that names it as a field."""
    try:
        return replace(option, label=option.name).clean(value)
    except InputError as error:
        raise FieldError(str(error)[:300], option.name) from error


def _biases(given: schema.Json | list[Any]) -> list[tuple[Any, Any]]:
    """OpenAI has an object. llama-server also has a list of pairs, and false for "never"."""
    if isinstance(given, dict):
        given = [(int(it) if _TOKEN_ID.fullmatch(it) else it, bias) for it, bias in given.items()]
    elif not all(isinstance(each, list) and len(each) == 2 for each in given):
        raise FieldError("logit_bias must be an object, or a list of pairs.", "logit_bias")
    return [(token, -math.inf if bias is False else bias) for token, bias in given]
