"""Loading the model of any of our files."""

from typing import Any

from skewstream.disk import AnyPath
from skewstream.storage import models
from skewstream.storage.archive import read_archive
lazy from skewstream.live.store.replica import Replica


def load(path: AnyPath) -> Any:
    """The model in the file at `path`, which `save` or `skewstream learn` wrote."""
    with read_archive(path) as (manifest, stored):
        if "live" not in manifest:
            return models.unpack(manifest, stored)
    # A state's model must also learn what its journal has. Plain models need none of this code.
    replica = Replica(path)
    replica.close()
    return replica.state.model
