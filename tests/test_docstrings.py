"""The docstrings, from which the API reference is made, agree with the signatures."""

import inspect
import re
from annotationlib import Format
from dataclasses import is_dataclass

import pytest

import skewstream as ss

PUBLIC = {name: getattr(ss, name) for name in ss.__all__ if callable(getattr(ss, name))}
# Users get, catch or subclass these, and never call their constructors.
NOT_CONSTRUCTED = (ss.Diagnosis, ss.InputError, ss.InputWarning, ss.Learner, ss.Result)
# The commands and the service work on a live model through these. The reference leaves them out.
INTERNAL_METHODS = ("dict_reader", "no_answers", "table_of", "table_reader", "turn")


def is_ours(function):
    return inspect.isfunction(function) and function.__module__.startswith("skewstream.")


def public_methods():
    """Those that we define on the public classes or on their bases, each once."""
    methods = {}
    for public_class in filter(inspect.isclass, PUBLIC.values()):
        for name, member in inspect.getmembers_static(public_class):
            function = getattr(member, "__func__", member)  # of a class method or a static one
            if not name.startswith("_") and name not in INTERNAL_METHODS and is_ours(function):
                methods[function.__qualname__] = function
    return methods


DOCUMENTED = PUBLIC | public_methods()


def docstring_of(thing):
    """A class needs its own, while a method may inherit that of the method which it overrides."""
    return (
        inspect.cleandoc(thing.__doc__ or "") if inspect.isclass(thing) else inspect.getdoc(thing)
    )


def sections_of(docstring):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring or "", flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries_of(section):
    """Each name in a section such as Parameters, with what follows its colon."""
    entries = {}
    for line in re.findall(r"^\S.*", section, re.MULTILINE):
        names, _, kind = line.partition(" : ")
        entries |= {name.strip(" *"): kind for name in names.split(",")}
    return entries


def parameters_of(thing):
    if thing in NOT_CONSTRUCTED:
        return {}
    # Some annotations name what is imported only for type checking, so they stay text.
    parameters = inspect.signature(thing, annotation_format=Format.STRING).parameters
    return {name: own for name, own in parameters.items() if name not in ("self", "cls")}


def default_of(thing, parameter):
    """The signature of a dataclass hides the defaults that a factory makes."""
    field = thing.__dataclass_fields__.get(parameter.name) if is_dataclass(thing) else None
    if field and callable(field.default_factory):
        return field.default_factory()
    return parameter.default


def states(text, default, thing):
    """Whether the text is that value, as its `repr` or as an expression in the thing's module."""
    try:
        return text == repr(default) or eval(text, vars(inspect.getmodule(thing))) == default
    except NameError, SyntaxError:
        return False


def faults_of(thing):
    if not (docstring := docstring_of(thing)):
        return ["it has no docstring"]
    sections = sections_of(docstring)
    # The fields of a named tuple are both its parameters and its attributes.
    fields = sections.get("Attributes", "") if hasattr(thing, "_fields") else ""
    entries = entries_of(sections.get("Parameters", fields))
    parameters = parameters_of(thing)
    faults = [f"{name} is not a parameter" for name in entries if name not in parameters]
    for name, parameter in parameters.items():
        if name not in entries:
            faults.append(f"{name} is not documented")
            continue
        default, stated = default_of(thing, parameter), entries[name].partition("default=")[2]
        if default is parameter.empty:
            if stated:
                faults.append(f"{name} has no default, but its entry says {stated}")
        elif not states(stated, default, thing):
            faults.append(f"{name} has the default {default!r}, but its entry says {stated!r}")
    return faults


@pytest.mark.parametrize("name", DOCUMENTED)
def test_each_parameter_is_documented_with_its_default(name):
    assert faults_of(DOCUMENTED[name]) == []


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_has_an_example(name):
    assert ">>>" in sections_of(docstring_of(PUBLIC[name])).get("Examples", "")


def test_faults_are_found():
    def flawed(rows, size=10, seed=1, rate=0.5):
        """Parameters
        ----------
        rows : list, default=None
        size : int, default=20
        rate : float, default=0.5
        depth : int
        """

    assert faults_of(flawed) == [
        "depth is not a parameter",
        "rows has no default, but its entry says None",
        "size has the default 10, but its entry says '20'",
        "seed is not documented",
    ]
