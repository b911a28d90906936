"""Loading the model of any of our files."""

from typing import Any

from skewstream.disk import AnyPath
from skewstream.storage import models
from skewstream.storage.archive import read_archive
lazy from skewstream.live.store.replica import Replica


def load(path: AnyPath) -> Any:
    """Read the model of a model file or of a live state.

    Loading unpickles nothing and imports no code that the file names. Of a state it gives just the
    model, without the history; `LiveModel.load` gives all of it.

    Parameters
    ----------
    path : str or path
        A file that a model's `save`, a `LiveModel` or `skewstream learn` has written.

    Returns
    -------
    Learner
        The model, which goes on exactly as the saved one would have.

    Examples
    --------
    >>> import tempfile
    >>> from skewstream import OOB
    >>> model = OOB(random_state=1).fit([[0.0], [0.1], [0.2], [1.0]] * 20, [0, 0, 0, 1] * 20)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = model.save(f"{folder}/model.skew")
    ...     load(f"{folder}/model.skew").predict([[0.15], [1.0]]).tolist()
    [0, 1]
    """
    with read_archive(path) as (manifest, stored):
        if "live" not in manifest:
            return models.unpack(manifest, stored)
    # A state's model must also learn what its journal has. Plain models need none of this code.
    replica = Replica(path)
    replica.close()
    return replica.state.model
