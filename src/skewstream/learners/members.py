"""From an ensemble's `estimator` parameter to its members."""

from typing import Any

from skewstream.adapters.any_model import as_learner
from skewstream.base.learner import Learner
from skewstream.learners.committee import Committee, LearnerCommittee
from skewstream.learners.tree.estimator import HoeffdingTree
from skewstream.random import subkey
from skewstream.schema import Schema

# A member reaches this many nodes after some millions of rows. The cap keeps a default ensemble
# far below its bound on memory.
_MEMBER_NODES = 2_048


def default_tree(**rules: Any) -> HoeffdingTree:
    """The template of an ensemble's trees."""
    return HoeffdingTree(max_nodes=_MEMBER_NODES, **rules)


def bounded(learner: Learner, megabytes: float) -> Learner:
    """The learner, with its bound on memory lowered to `megabytes` if it has a higher one."""
    if (own := getattr(learner, "max_megabytes", None)) is not None:
        learner.set_params(max_megabytes=min(own, megabytes))
    return learner


def new_committee(
    template: Any,
    schema: Schema,
    n_members: int,
    key: int,
    megabytes: float,
    incremental: bool = True,
) -> Committee:
    """Members like `template`, or Hoeffding trees if that is None.

    They share `megabytes`, if they are of a kind that grows and takes a bound. Unless
    `incremental`, a member learns just one chunk, for which `fit` is enough.
    """
    tree = default_tree() if template is None else as_learner(template, incremental)
    if type(tree) is HoeffdingTree:
        return tree.plant(schema, n_members, key, megabytes)
    share = megabytes / n_members
    learners = [bounded(as_learner(template, incremental), share) for _ in range(n_members)]
    # Members that shared the template's seed would all make the same draws.
    return LearnerCommittee(
        [
            learner.set_params(**dict.fromkeys(_seed_names(learner))).start(schema, subkey(key, i))
            for i, learner in enumerate(learners)
        ]
    )


def _seed_names(learner: Any) -> list[str]:
    return [name for name in learner.get_params() if name.endswith("random_state")]
