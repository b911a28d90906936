"""How often `diagnose` finds and names known drifts, and how often it invents one."""

import argparse
from collections import Counter

import numpy as np
import polars as pl
from common import markdown
from joblib import Parallel, delayed

import skewstream as ss
from skewstream.diagnosis.blocks import widened_blocks
from skewstream.diagnosis.events import find_events
from skewstream.diagnosis.sample import Sampler

CRITERIA = ("ratio", "types", "composition")


def draw_scenario(kind, scarce, seed):
    """Draw a scenario with drifts of this kind, at a random place and speed.

    Any change of composition has the ellipsoid geometry, and the other scenarios have either.
    """
    random = np.random.default_rng(seed)
    start = 1 if scarce else random.choice([10, 20, 30, 50])
    ends = [3, 5, 10, 60, 99] if scarce else [n for n in (10, 20, 30, 40, 70, 90) if n != start]
    parts = {
        "ratio": f"Im{random.choice(ends)}",
        "types": f"{random.choice(['Borderline', 'Rare'])}{random.choice([20, 40, 60, 80])}",
        "composition": f"{random.choice(['Split', 'Move', 'Join'])}{random.choice([3, 5, 7])}",
    }
    chosen = [parts[name] for name in kind.split("+") if name in parts]
    if kind == "stationary":
        chosen = [[], [parts["types"]], [parts["composition"]]][random.integers(3)]
    name = "+".join([f"StaticIm{start}", *chosen])
    if kind == "stationary":
        name += "-post-drift"
    geometry = "ellipsoid" if "composition" in kind else random.choice(["ellipsoid", "published"])
    if kind == "stationary" and parts["composition"] in name:
        geometry = "ellipsoid"
    first = int(random.integers(40_000, 110_000))
    span = (first, first + int(random.choice([2, 10_000, 30_000, 50_000])))
    return ss.scenario(name, geometry=str(geometry), seed=seed, span=span)


def score(kind, scarce, seed):
    """Count one scenario's drifts that were found, and note repeated or invented events."""
    stream = draw_scenario(kind, scarce, seed)
    # This is what `diagnose` does, without the blocks' measures, which no event uses.
    sampler = Sampler(stream)
    for start, block in widened_blocks(stream, 2_000):
        sampler.add(start, block)
    events = [event for event in find_events(sampler.finish()) if event.criterion in CRITERIA]
    truths = [(span, c) for span in stream.drift_spans for c in span.categories if c in CRITERIA]
    found = [
        any(
            (event.criterion, event.value) == (criterion, span.categories[criterion])
            and event.start <= span.end
            and event.end >= span.start
            for event in events
        )
        for span, criterion in truths
    ]
    per_criterion = Counter(event.criterion for event in events)
    return {
        "share": "1 %" if scarce else "10 % or more",
        "kind": kind,
        "name": stream.name,
        "drifts": len(truths),
        "found": sum(found),
        "repeated": any(n > 1 for n in per_criterion.values()),
        "extra": bool(per_criterion.keys() - {criterion for _, criterion in truths}),
        "events": str(
            [
                (event.criterion, event.value, event.start, event.end, event.before, event.after)
                for event in events
            ]
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--first-seed", type=int, default=10_000, help="those under 10,000 were tuned on"
    )
    parser.add_argument("--each", type=int, default=30, help="scenarios of each kind")
    parser.add_argument("--details", help="a CSV file for each scenario's events")
    options = parser.parse_args()
    kinds = [*CRITERIA, "ratio+types", "ratio+composition", "stationary", "stationary"]
    cases = [(kind, scarce) for scarce in (False, True) for kind in kinds] * options.each
    tasks = (delayed(score)(*case, options.first_seed + i) for i, case in enumerate(cases))
    table = pl.DataFrame(Parallel(-1)(tasks))
    if options.details:
        table.write_csv(options.details)
    totals = [pl.len().alias("scenarios"), pl.col("drifts", "found", "repeated", "extra").sum()]
    print(markdown(table.group_by("share", "kind", maintain_order=True).agg(totals)))


if __name__ == "__main__":
    main()
