"""The service's limits, and its OpenAPI description, with the columns of the model at hand."""

from typing import Any

import skewstream
from skewstream.live.by_dicts import FATES
from skewstream.live.reading.dicts import LONGEST_TEXT
from skewstream.live.state import SKIPPED, State

MOST_BYTES, MOST_ROWS = 8 * 2**20, 100_000

Json = dict[str, Any]

_NUMBER = {"type": ["number", "null"]}
_NAME = {"type": ["string", "number", "boolean", "null"], "maxLength": LONGEST_TEXT}
_ID = {"type": ["string", "number", "boolean"], "minLength": 1, "maxLength": LONGEST_TEXT}
_LABEL = {"type": ["string", "number", "boolean"]}
_DATE = {"type": "string", "format": "date-time", "examples": ["2026-01-31T09:30:00Z"]}
_TEXT, _COUNT = {"type": "string"}, {"type": "integer", "minimum": 0}

_REFUSALS = {
    "401": "The token is missing or wrong.",
    "403": "The request came from another site's page, or under another name than localhost.",
    "503": "Nothing can be recorded just now. Send the request again.",
}
_REFUSALS_OF_BODIES = {
    "400": "The body is not JSON.",
    "413": f"The body has over {MOST_BYTES:,} bytes, or over {MOST_ROWS:,} rows.",
    "415": "The content type is not application/json.",
    "422": "The one row is bad, or the body or a parameter has the wrong shape.",
}
_RETRY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "For a state without ids: a retry with the same key gets the same response.",
    "schema": _TEXT,
}
_EXPLAIN = {
    "name": "explain",
    "in": "query",
    "description": "Add the main reasons for each answer. By default, as `serve` was started.",
    "schema": {"type": "boolean"},
}
_OVERRULE = {
    "name": "overrule",
    "in": "query",
    "description": "Go back to a label that has been corrected since.",
    "schema": {"type": "boolean", "default": False},
}
_NEW_CLASSES = {
    "name": "new_classes",
    "in": "query",
    "description": "Let `auto` take an unknown label as a further class, rather than refuse it.",
    "schema": {"type": "boolean", "default": False},
}


def openapi_of(state: State, has_token: bool) -> Json:
    """The OpenAPI 3.1 document of a service for this state."""
    columns, required = _columns_of(state)
    ids = {state.setup.id: _ID} if state.setup.id else {}
    target, label_time = state.model.schema_.target, state.setup.label_time
    of_labels = {target: _NAME | {"examples": state.model.encoder_.classes.sorted_labels}}
    if label_time and state.setup.needs_times:
        of_labels[label_time] = _NAME
    reason = {"feature": _TEXT, "value": _TEXT, "effect": {"type": "number"}, "text": _TEXT}
    answer = _object(
        ids
        | {"prediction": _LABEL, "probability": {"type": "number"}}
        | {"reasons": _list(_object(reason, list(reason))), "warning": _TEXT},
        ["prediction", "probability"],
    )
    bad_row = _object(ids | {"error": _TEXT}, ["error"])
    learned = dict.fromkeys(FATES, _COUNT) | {
        "new_classes": _list(_LABEL),
        "skipped": _list(_object(ids | {"index": _COUNT, "as": {"enum": [*SKIPPED.values()]}})),
        "errors": _list(_object(ids | {"index": _COUNT, "error": _TEXT})),
    }
    paths = {
        "/predict": _post(
            "Answer one row, or each of a list. A bad row of a list gets an error in its place.",
            _object(ids | columns, [*ids, *required]),
            {"anyOf": [answer, _list({"anyOf": [answer, bad_row]})]},
            [_RETRY_KEY, _EXPLAIN],
        ),
        "/learn": _post(
            "Learn or correct the labels of known ids, or learn whole rows.",
            _object(ids | columns | of_labels, [*ids, target]),
            _object(learned, list(learned)),
            [_RETRY_KEY, _OVERRULE, _NEW_CLASSES],
        ),
        "/status": _get("As `skewstream status --json`.", "application/json"),
        "/metrics": _get("The same, and the requests, for Prometheus.", "text/plain"),
        "/healthz": _get("Whether rows can be recorded. It needs no token.", "application/json"),
        "/": _get("The status page.", "text/html"),
    }
    paths["/healthz"]["get"]["security"] = []
    return {
        "openapi": "3.1.0",
        "info": {"title": "skewstream", "version": skewstream.__version__},
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if has_token else [],
    }


def _columns_of(state: State) -> tuple[Json, list[str]]:
    """The schemas of a row's columns, and the names of those that it must have."""
    setup, encoder = state.setup, state.model.encoder_.before_stages()
    takes_text = {*encoder.vocabularies, *encoder.time_styles, *encoder.blank}
    columns: Json = {name: _NAME if name in takes_text else _NUMBER for name in encoder.names}
    columns |= dict.fromkeys(setup.entities, _NAME)
    if not (setup.time and setup.needs_times):
        return columns, []
    is_date = encoder.time_styles[setup.time].is_date
    time = _DATE if is_date else {"type": "number"}
    return columns | {setup.time: time}, [setup.time]


def _object(properties: Json, required: list[str] | None = None) -> Json:
    return {"type": "object", "properties": properties, "required": required or []}


def _list(items: Json) -> Json:
    return {"type": "array", "items": items}


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _refusals(texts: dict[str, str]) -> Json:
    error = _content(_object({"error": _TEXT}, ["error"]))
    return {status: {"description": text} | error for status, text in texts.items()}


def _post(summary: str, row: Json, reply: Json, parameters: list[Json]) -> Json:
    body = _content({"anyOf": [row, _list(row) | {"maxItems": MOST_ROWS}]})
    responses = {"200": {"description": "It is on the disk."} | _content(reply)}
    operation = {
        "summary": summary,
        "parameters": parameters,
        "requestBody": {"required": True} | body,
        "responses": responses | _refusals(_REFUSALS_OF_BODIES | _REFUSALS),
    }
    return {"post": operation}


def _get(summary: str, content_type: str) -> Json:
    responses = {"200": {"description": summary, "content": {content_type: {}}}}
    return {"get": {"summary": summary, "responses": responses | _refusals(_REFUSALS)}}
