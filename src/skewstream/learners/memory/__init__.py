"""`auto`, or `MemoryStack`: four experts whose opinions are weighed into one probability.

Start with `estimator.py`. It keeps a `ClassScorer` (`scorer.py`) for each class that is judged
against the others, and that holds:

- the latest rows of both sides (`memory.py`);
- the scales that make features comparable (`scaling.py`);
- the experts (`neighbours.py`, `network.py`, `additive.py`, `trees.py`), whose common interface is
  in `expert.py`;
- the record of which experts are worth their time (`rota.py`).

`learners/calibration/` turns the opinions into a probability and a decision.
"""
