"""A stored model keeps the constants that its drift detector had in format 1."""

from typing import Any

from skewstream.calls import format_call, parse_call

_PAUC = {"window": 500, "warning": 30.0, "drift": 50.0, "tolerance": 0.005, "forgetting": 0.9999}
_OLD_DEFAULTS: dict[str, dict[str, float]] = {
    "pauc-ph": _PAUC,
    "paucpagehinkley": _PAUC,
    "ddm-oci": {"decay": 0.999},
}


def with_old_constants(component: Any) -> Any:
    """Write the old defaults into a model or detector, however deeply it is nested.

    The component is a name with parameters, or a description from the manifest.
    """
    match component:
        case {"class": str(name), "parameters": dict(parameters)}:
            return {"class": name, "parameters": _completed(name, parameters)}
        case str():
            name, parameters = parse_call(component)
            completed = _completed(name, parameters)
            return component if completed == parameters else format_call(name, completed)
    return component


def _completed(name: str, parameters: dict[str, Any]) -> dict[str, Any]:
    parts = {
        key: with_old_constants(parameters[key])
        for key in ("estimator", "detector")
        if key in parameters
    }
    return _OLD_DEFAULTS.get(name.lower(), {}) | parameters | parts
