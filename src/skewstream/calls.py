"""The `name(key=value, …)` notation in which users give parameters to models and scenarios."""

import ast
import difflib
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from skewstream.errors import InputError

_WORDS = {"true": True, "false": False, "none": None}
# A quoted string is one token, so that its commas and brackets split nothing.
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|.""", re.DOTALL)


def parse_call(text: str) -> tuple[str, dict[str, Any]]:
    """Split "name(key=value, …)" into the name and the parameters.

    A value is read as a Python literal if it is one, and is otherwise kept as text.
    """
    name, bracket, rest = text.strip().partition("(")
    if bracket and not rest.endswith(")"):
        raise InputError(f"{text!r} lacks a closing bracket")
    parameters = {}
    for argument in _split_arguments(rest[:-1]):
        key, equals, value = (part.strip() for part in argument.partition("="))
        if not equals or not key.isidentifier():
            raise InputError(f"in {text!r}, write each parameter as name=value, not {argument!r}")
        try:
            parameters[key] = ast.literal_eval(value)
        except ValueError, SyntaxError, TypeError:
            parameters[key] = _WORDS.get(value.lower(), value)
    return name.strip(), parameters


def format_call(name: str, parameters: Mapping[str, Any]) -> str:
    """Write a name and its parameters in the notation that `parse_call` reads."""
    arguments = ", ".join(f"{key}={value}" for key, value in parameters.items())
    return f"{name}({arguments})" if arguments else name


def _split_arguments(text: str) -> Iterator[str]:
    """Split text at the commas that are outside all brackets and quotes."""
    depth, argument = 0, ""
    for token in _TOKEN.findall(text + ","):
        if token in ("(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1
        if token != "," or depth:
            argument += token
        elif argument.strip():
            yield argument
            argument = ""
    if depth:
        raise InputError(f"the brackets in {text!r} do not pair up")


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean …?" with the nearest known word, or "" if none is near."""
    spellings = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def call_with[Made](make: Callable[..., Made], parameters: Mapping[str, Any], what: str) -> Made:
    """Call `make(**parameters)`, or raise an `InputError` that lists what `what` accepts."""
    signature = inspect.signature(make)
    try:
        signature.bind(**parameters)
    except TypeError as error:
        accepted = ", ".join(signature.parameters) or "none"
        raise InputError(f"{what}: {error}. Its parameters are: {accepted}.") from None
    return make(**parameters)
