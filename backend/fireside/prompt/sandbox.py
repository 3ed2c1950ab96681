"""Runs Jinja from a downloaded file: in the sandbox, under limits of time and size."""

import functools
import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextvars import ContextVar
from datetime import datetime
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import FiresideError, TemplateError
from fireside.values.text import well_formed

TIME_LIMIT_SECONDS = 5.0
SIZE_LIMIT = 100_000_000
_WIDTH_LIMIT = 1_000_000
_TAKES_A_WIDTH = {"center", "ljust", "rjust", "zfill", "expandtabs", "indent", "batch", "slice"}
_REPEATS_AN_ARGUMENT = {"replace", "join", "indent", "expandtabs"}
_HUGE_FORMAT_WIDTH = re.compile(r"[%:][^\s%{}]{0,8}?\d{7}")

_limits: ContextVar[tuple[float, Cancel]] = ContextVar("limits")


class LimitError(TemplateError):
    """A template has run past its limit of time or size.

    No other shape of the conversation would help.
    """


def render(source: str, variables: Mapping[str, object], cancel: Cancel) -> str:
    """Render a template. Whatever it raises becomes a `TemplateError`."""
    _limits.set((time.monotonic() + TIME_LIMIT_SECONDS, cancel))
    try:
        return well_formed(_compile(source).render(variables))
    except FiresideError:
        raise
    except jinja2.TemplateSyntaxError as error:
        raise TemplateError(f"Template error on line {error.lineno}: {error.message}") from error
    except Exception as error:  # A template can raise whatever Python can.
        raise TemplateError(f"The template failed: {error or type(error).__name__}") from error


@functools.lru_cache(maxsize=8)
def _compile(source: str) -> jinja2.Template:
    environment = _environment()
    tree = _Checkpoints().visit(environment.parse(source))
    tree.set_environment(environment)
    return environment.from_string(tree)


@functools.cache
def _environment() -> "_Environment":
    """Return an environment with Hugging Face's conventions."""
    environment = _Environment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _Generation]
    )
    environment.globals = {
        name: value for name, value in environment.globals.items() if name != "lipsum"
    } | {"raise_exception": _raise_exception, "strftime_now": _strftime_now}
    for name in (_TAKES_A_WIDTH | _REPEATS_AN_ARGUMENT | {"format"}) & environment.filters.keys():
        environment.filters[name] = _with_growth_check(name, environment.filters[name])
    environment.filters |= {"tojson": _tojson, "_checked": _checked}
    return environment


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "%"})

    @staticmethod
    def concat(parts: Iterable[str]) -> str:
        kept, length = [], 0
        for part in parts:
            length += len(part)
            _require_size(length)
            kept.append(part)
        return "".join(kept)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        """Templates keep lists of the calls that they have seen. Every list is made for one run."""
        is_list_method = type(obj) is list and attr in ("append", "pop")
        return is_list_method or super().is_safe_attribute(obj, attr, value)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            _check_growth("format", (left,))
        elif isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length()
            _require_size(bits, _WIDTH_LIMIT)
        else:
            _require_size(_extent(left) * _extent(right))
        return super().call_binop(context, operator, left, right)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = getattr(function, "__wrapped__", function)
        owner = getattr(method, "__self__", None)
        if isinstance(owner, str):
            _check_growth(method.__name__, (owner, *args, *kwargs.values()))
        return super().call(context, function, *args, **kwargs)


class _Generation(Extension):
    """Hugging Face's `{% generation %}` marks text for training, and renders as its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class _Checkpoints(NodeTransformer):
    """Passes each loop's items, and each value that can grow, through `_checked`."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = self._wrap(node.iter)
        # Jinja cannot compile a call block whose call is wrapped in a filter.
        elif isinstance(node, nodes.CallBlock):
            assert isinstance(node.call, nodes.Filter)
            node.call = node.call.node
        elif isinstance(node, nodes.Add | nodes.Concat | nodes.Call | nodes.Filter):
            return self._wrap(node)
        return node

    @staticmethod
    def _wrap(node: nodes.Node) -> nodes.Filter:
        return nodes.Filter(node, "_checked", [], [], None, None, lineno=node.lineno)


def _checked(value: object) -> object:
    deadline, cancel = _limits.get()
    raise_if_set(cancel)
    if time.monotonic() > deadline:
        raise LimitError(f"The template ran past its time limit of {TIME_LIMIT_SECONDS:g} s.")
    if isinstance(value, str | list | tuple):
        _require_size(len(value))
    return value


def _with_growth_check(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def checking(*args: Any, **kwargs: Any) -> Any:
        _check_growth(name, (*args, *kwargs.values()))
        return function(*args, **kwargs)

    return checking


def _check_growth(name: str, arguments: tuple[object, ...]) -> None:
    """Refuse beforehand a call that would build something huge in a single step."""
    texts = [argument for argument in arguments if isinstance(argument, str)]
    numbers = [argument for argument in arguments if isinstance(argument, int)]
    if name in _TAKES_A_WIDTH:
        _require_size(max(numbers, default=0), _WIDTH_LIMIT)
    if name == "format" and texts and _HUGE_FORMAT_WIDTH.search(texts[0]):
        _require_size(SIZE_LIMIT + 1)
    if name == "replace" and len(texts) == 3:
        _require_size(texts[0].count(texts[1]) * len(texts[2]))
    elif name in _REPEATS_AN_ARGUMENT:
        *_, second, longest = sorted([1, 1, *map(_extent, arguments)])
        _require_size(second * longest)


def _extent(value: object) -> int:
    if isinstance(value, int):
        return value
    return len(value) if isinstance(value, Sized) else 1


def _require_size(size: int, limit: int = SIZE_LIMIT) -> None:
    if size > limit:
        raise LimitError("The template went past its output limit of 100 MB.")


def _raise_exception(message: object) -> NoReturn:
    raise TemplateError(f"The template refuses this conversation: {message}")


def _strftime_now(layout: str) -> str:
    return datetime.now().strftime(layout)


def _tojson(
    value: object,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Unlike Jinja's own, this escapes no HTML and keeps the order of keys."""
    _check_growth("indent", (indent,))
    layout = {"indent": indent, "separators": separators, "sort_keys": sort_keys}
    # Filters such as `map` give generators.
    return json.dumps(value, ensure_ascii=ensure_ascii, default=_as_list, **layout)  # type: ignore[arg-type]


def _as_list(value: object) -> list[object]:
    if not isinstance(value, Iterator):
        raise TypeError(f"{type(value).__name__} cannot be written as JSON")
    return list(value)
