"""What a model's results depend on: its parameters, and the code that it runs."""

import hashlib
import inspect
import sys
import sysconfig
from functools import cache
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

import cloudpickle
import joblib

import skewstream

_PACKAGE = Path(skewstream.__file__).parent
_CODE_THAT_RUNS_MODELS = (
    "jit/**/*.py",
    "online/**/*.py",
    "detectors/**/*.py",
    "base/**/*.py",
    "adapters/**/*.py",
    "learners/**/*.py",
    "pipeline/**/*.py",
    "evaluation/**/*.py",
    "*.py",
)
_LIBRARIES = ("numpy", "numba", "scipy", "sklearn")
_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


def _digest(paths: list[Path]) -> str:
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()


@cache
def _own_code_fingerprint() -> str:
    """Identify our code that runs a model, and the versions of the libraries beneath it."""
    paths = sorted(path for pattern in _CODE_THAT_RUNS_MODELS for path in _PACKAGE.glob(pattern))
    versions = [getattr(sys.modules.get(name), "__version__", "") for name in _LIBRARIES]
    return _digest(paths) + str(versions)


def _foreign_modules(model: Any) -> set[str]:
    """Name the modules, other than ours, that define the model, its bases or its parameters."""
    parts = [model, *(model.get_params() if hasattr(model, "get_params") else vars(model)).values()]
    definitions = [
        *(kind for part in parts for kind in type(part).__mro__),
        *filter(inspect.isfunction, parts),
    ]
    modules = {definition.__module__ for definition in definitions}
    return {name for name in modules if name.split(".")[0] != "skewstream"}


def _local_modules(name: str) -> dict[str, Path]:
    """Find the files of a user's module and of all that it imports from its own folder.

    An installed module has none, since its package's version stands for its code.
    """
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file or any(map(Path(file).is_relative_to, _INSTALLED)) or not Path(file).is_file():
        return {}
    depth = name.count(".") + (Path(file).stem == "__init__")
    finder = ModuleFinder([str(Path(file).parents[depth])], excludes=["skewstream"])
    if name == "__main__":
        finder.run_script(file)
    else:
        finder.import_hook(name)
    files = {key: getattr(module, "__file__", None) for key, module in finder.modules.items()}
    return {key: Path(path) for key, path in files.items() if path}


def fingerprint_and_pickle(model: Any) -> tuple[str, bytes]:
    """Return a hash of all that a model's results depend on, and the model as a pickle.

    The pickle carries a user's own modules within it, so workers need not have their files.
    """
    foreign = sorted(_foreign_modules(model))
    local = {key: path for name in foreign for key, path in sorted(_local_modules(name).items())}
    by_value = [sys.modules[name] for name in local if name in sys.modules and name != "__main__"]
    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickled = cloudpickle.dumps(model)
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)

    packages = [sys.modules.get(name.split(".")[0]) for name in foreign]
    versions = [str(getattr(package, "__version__", "")) for package in packages]
    files = [getattr(sys.modules.get(name), "__file__", None) for name in foreign]
    sources = [
        *local.values(),
        *(Path(file) for file in files if file and file.endswith(".py") and Path(file).is_file()),
    ]
    # A class from a notebook has no file, but its pickle holds its code.
    is_from_notebook = "__main__" in foreign and "__main__" not in local
    try:
        parameters = joblib.hash(pickled if is_from_notebook else model)
    except Exception:  # such as a lambda among the parameters
        parameters = joblib.hash(pickled)
    return joblib.hash([_own_code_fingerprint(), _digest(sources), versions, parameters]), pickled
