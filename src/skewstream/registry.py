"""The names of the models and detectors, and how to get from a name to an object and back."""

import importlib
import sys
from collections.abc import Callable, Collection
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import skewstream
from skewstream.calls import call_with, format_call, parse_call, suggestion
from skewstream.errors import InputError


class Entry(NamedTuple):
    """What a name stands for: a class, and the parameters that differ from its defaults."""

    class_name: str  # as exported by the package
    use: str  # when to choose it, as `skewstream list` prints it
    parameters: dict[str, Any] = {}  # noqa: RUF012


def _chunk_study_entries() -> dict[str, Entry]:
    """Name the 24 variants of AWE and AUE. A prefix is a sampler, and a suffix a weight."""
    bases = {"awe": "never updates its trees", "aue": "updates its good trees"}
    samplers = {"": None, "u-": "under", "o-": "over"}
    weights = {"": "mse", "-f": "f1", "-g": "gmean", "-b": "bac"}
    entries = {}
    for base, prefix, suffix in product(bases, samplers, weights):
        sampler, weight = samplers[prefix], weights[suffix]
        use = f"chunk study: {bases[base]}, weighs them by {weight}"
        if sampler:
            use += f", {sampler}samples"
        parameters = {"weight": weight, "sampler": sampler}
        entries[prefix + base + suffix] = Entry(base.upper(), use, parameters)
    return entries


CHUNK_STUDY_MODELS: dict[str, Entry] = _chunk_study_entries()

MODELS = {
    "auto": Entry("MemoryStack", "start here: best on scarce, scattered or drifting minorities"),
    "boosted": Entry("BoostedTrees", "auto's online boosted trees alone, for large event logs"),
    "vfdt": Entry("HoeffdingTree", "the fastest baseline; misses a scarce minority"),
    "hdvfdt": Entry(
        "HoeffdingTree", "one tree whose splits ignore the class ratio", {"criterion": "hellinger"}
    ),
    "ghvfdt": Entry(
        "HoeffdingTree", "as hdvfdt, for bell-shaped features", {"criterion": "gaussian_hellinger"}
    ),
    "ob": Entry("OB", "plain bagging: the baseline for balanced streams"),
    "oob": Entry("OOB", "oversampled bagging: fewer false alarms than uob, lower recall"),
    "uob": Entry("UOB", "undersampled bagging: high recall on a scarce minority, and fast"),
    "esos-elm": Entry("ESOSELM", "random networks: smooth boundaries in few numeric features"),
    "os-elm": Entry("OSELM", "one random network, for balanced, stationary streams"),
    "w-elm": Entry("WeightedELM", "one class-weighted random network, for stationary streams"),
    "arf": Entry("ARF", "the usual drift baseline; best accuracy, but ignores imbalance"),
    "csarf": Entry("CSARF", "arf with class costs: the strongest published rival in G-mean"),
    "rose": Entry("ROSE", "replays class buffers after a drift; for moderate imbalance"),
    "arfr": Entry("ARFR", "arf in which a class weighs less the commoner it is"),
    "srp": Entry("SRP", "arf with one set of features per tree; ignores imbalance"),
    "lb": Entry(
        "LeveragingBagging", "heavy bagging that replaces its worst tree; ignores imbalance"
    ),
    "oba": Entry("LeveragingBagging", "plain bagging that replaces its worst tree", {"rate": 1.0}),
    "ouob": Entry("UnderOverBagging", "oba with trees from undersampled to oversampled"),
    "osmote": Entry("SMOTEBagging", "oba with SMOTE rows for some positives; does not level"),
    "oada": Entry("OnlineAdaBoost", "online boosting that replaces its worst tree"),
    "oadac2": Entry("OnlineAdaC2", "oada with class costs: high recall, many false alarms"),
    "orub": Entry("OnlineRUSBoost", "oada with undersampling"),
    "c-smote": Entry("CSMOTE", "levels the classes for any model with SMOTE on a window"),
    "vfc-smote": Entry("VFCSMOTE", "arf with rows drawn from a summary of its mistakes"),
    "smote-ob": Entry("SMOTEOB", "oversampled bagging with rows drawn from a summary"),
    "calmid": Entry("CALMID", "lb that uses only a fifth of the labels"),
    "micfoal": Entry("MicFoal", "arf that uses only a fifth of the labels"),
    "kue": Entry("KUE", "chunk ensemble on random features, weighed by kappa"),
    "wae": Entry("WAE", "chunk baseline that ages and prunes its trees"),
    **CHUNK_STUDY_MODELS,
    "ub": Entry(
        "UncorrelatedBagging", "chunks plus all past minority rows; for a minority that stays put"
    ),
    "sera": Entry("SERA", "one tree per chunk, with similar past minority rows; forgets fast"),
    "rea": Entry("REA", "as sera, but keeps and weighs its earlier trees"),
    "learn++.cds": Entry("LearnCDS", "SMOTE and a tree per chunk; for recurring concepts"),
    "learn++.nie": Entry(
        "LearnNIE", "undersampled bags per chunk; for recurring concepts, no synthetic rows"
    ),
    "rlsacp": Entry("RLSACP", "a cost-sensitive linear model that follows drift quickly"),
    "onn": Entry("ONN", "a tiny cost-sensitive network, where memory is scarce"),
    "reset": Entry("ResetOnDrift", "wraps a model, and retrains it when a detector fires"),
    "calibrated": Entry(
        "Calibrated", "wraps a model with true probabilities and an operating point"
    ),
    "no-change": Entry("NoChange", "repeats the last known label; a model must beat this"),
    "retrained": Entry("Retrained", "any batch classifier, such as LightGBM, refitted regularly"),
}

DETECTORS = {
    "adwin": Entry("ClassADWIN", "start here: each class's errors, with few false alarms"),
    "minority": Entry(
        "MinorityWatch", "the minority's share, types and position; needs no good model"
    ),
    "ddm-oci": Entry("DDMOCI", "the minority's recall; quick, with false alarms"),
    "lfr": Entry(
        "LinearFourRates", "both classes' recall and precision; quick, with many false alarms"
    ),
    "pauc-ph": Entry("PAUCPageHinkley", "the ranking's AUC; needs several positives in 1,000 rows"),
}


def default_models(n_classes: int, with_baseline: bool) -> list[str]:
    """Name the models that run if none is chosen: `auto`, and the two studies' leaders."""
    names = ["auto", "uob", "oob", "esos-elm", "o-aue-f", "vfdt"]
    if n_classes > 2:
        names.remove("esos-elm")  # It takes two classes only.
    return [*names, "no-change"] if with_baseline else names


def model(spec: str, /, **parameters: Any) -> Any:
    """Make a new model from its name.

    Parameters
    ----------
    spec : str
        A name from `skewstream list models`, in any case, or `module:Class` for a class of your
        own. Parameters may follow in brackets, as in "oob(n_estimators=30)". The value of
        `estimator` may itself name a model.
    **parameters
        Further parameters, which overrule those in `spec`.

    Returns
    -------
    estimator
        A model that has learned nothing yet.

    Examples
    --------
    >>> model("OOB(n_estimators=30, estimator=vfdt(grace_period=50))", random_state=1)
    OOB(estimator=HoeffdingTree(grace_period=50), n_estimators=30, random_state=1)
    """
    return _make(spec, parameters, MODELS, "model")


def detector(spec: str, /, **parameters: Any) -> Any:
    """Make a new drift detector from its name.

    Parameters
    ----------
    spec : str
        A name from `skewstream list detectors`, in any case, or `module:Class` for a class of your
        own. Parameters may follow in brackets, as for `model`.
    **parameters
        Further parameters, which overrule those in `spec`.

    Returns
    -------
    Detector
        A detector that has seen nothing yet.

    Examples
    --------
    >>> detector("adwin")
    ClassADWIN()
    """
    return _make(spec, parameters, DETECTORS, "detector")


def _make(spec: str, given: dict[str, Any], entries: dict[str, Entry], what: str) -> Any:
    """Make what `spec` names. `what` is "model" or "detector", for error messages."""
    name, written = parse_call(spec)
    parameters = written | given
    for key, value in parameters.items():
        if _names_a_model(key, value):
            parameters[key] = model(value)
    if ":" in name:
        return call_with(_imported(name), parameters, name)
    if (entry := entries.get(name.lower())) is None:
        hint = suggestion(name, entries)
        raise InputError(f"there is no {what} {name!r}.{hint} See `skewstream list {what}s`.")
    make = getattr(skewstream, entry.class_name)
    if "random_state" not in make().get_params():
        parameters.pop("random_state", None)  # It draws nothing, so any seed gives the same.
    return call_with(make, entry.parameters | parameters, name)


def _names_a_model(parameter: str, value: Any) -> bool:
    """Whether a parameter's value is itself a model's name. A label may hold a colon too."""
    return isinstance(value, str) and (
        parameter == "estimator" or (":" in value and parameter != "positive")
    )


def names_an_import(spec: Any) -> bool:
    """Whether making a model from this would import a module, for it or for a part of it."""
    if not isinstance(spec, str):
        return False
    name, parameters = parse_call(spec)
    return ":" in name or any(
        names_an_import(value) for key, value in parameters.items() if key != "positive"
    )


def _imported(name: str) -> Any:
    """Import the object that "module:Class" names."""
    module, _, attribute = name.partition(":")
    # Unlike `python`, an installed command does not look in the working folder by itself.
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), attribute)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"{name} cannot be imported: {error}") from None


def name_of(component: Any) -> str:
    """Return the shortest text from which `model` or `detector` would make this component.

    Text is given back in its standard spelling. Another library's model gets only its class's name.
    """
    if isinstance(component, str):
        name, parameters = parse_call(component)
        return format_call(name if ":" in name else name.lower(), parameters)
    kind = type(component)
    if not kind.__module__.startswith("skewstream."):
        return kind.__name__
    given, defaults = component.get_params(deep=False), kind().get_params(deep=False)
    candidates = []
    for name, entry in (MODELS | DETECTORS).items():
        if entry.class_name == kind.__name__:
            usual = defaults | entry.parameters
            changed = {key: value for key, value in given.items() if value != usual[key]}
            shown = {
                key: name_of(value) if hasattr(value, "get_params") else value
                for key, value in changed.items()
            }
            candidates.append(format_call(name, shown))
    return min(candidates, key=len, default=kind.__name__)


def named(specs: Any, make: Callable[[str], Any]) -> dict[str, Any]:
    """Give each model or detector a unique name, and call `make` for those given as text.

    `specs` is one name or object, a list of them, or a dict whose keys are the names to use.
    """
    if isinstance(specs, dict):
        pairs = list(specs.items())
    else:
        pairs = list(map(_with_name, specs if isinstance(specs, list | tuple) else [specs]))
    made: dict[str, Any] = {}
    for name, spec in pairs:
        made[unique_name(name, made)] = make(spec) if isinstance(spec, str) else spec
    return made


def _with_name(spec: Any) -> tuple[str, Any]:
    """Pair a spec with its name. Text such as "incumbent=retrained(every=7d)" names itself."""
    if isinstance(spec, str) and "=" in spec.partition("(")[0]:
        name, _, rest = spec.partition("=")
        return name.strip() or name_of(rest), rest
    return name_of(spec), spec


def unique_name(name: str, taken: Collection[str]) -> str:
    """Return the name if it is free, or else the first free one of "name #2", "name #3" and on."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name} #{number}"
    return candidate
