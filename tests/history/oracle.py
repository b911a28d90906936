"""The history features as their definitions read, from lists of all that has happened."""

import math


def replay(rows, scales, capacity=math.inf):
    """Each row has an entity, an amount, a label, its time `at`, and when its label is `known`."""
    pasts, pending, all_labels, now, served = {}, [], [], None, []

    def touch(entity):
        pasts[entity] = pasts.pop(entity, {"rows": [], "labels": []})
        if len(pasts) > capacity:
            del pasts[next(iter(pasts))]
        return pasts[entity]

    for row in rows:
        for due in sorted(
            (r for r in pending if r["known"] <= row["at"]), key=lambda r: r["known"]
        ):
            all_labels.append(due["y"])
            if due["entity"] is not None:
                touch(due["entity"])["labels"].append((now, due["y"], due["at"]))
        pending = [r for r in pending if r["known"] > row["at"]] + [row] * (row["y"] is not None)
        now = row["at"]
        if row["entity"] is None:
            served.append([math.nan] * 21)
            continue
        past, prior = touch(row["entity"]), (sum(all_labels) + 0.5) / (len(all_labels) + 1)
        served.append(features(past, row, prior, scales))
        past["rows"].append((now, row["amount"]))
    return served


def features(past, row, prior, scales):
    now, rows, labels = row["at"], past["rows"], past["labels"]

    def faded(weighted_times, scale):
        return sum(weight * math.exp((then - now) / scale) for then, weight in weighted_times)

    def since(times):
        elapsed = min([now - then for then in times] + [4 * scales[-1]])
        return math.log1p(60 * elapsed / scales[0])

    def against_usual(scale):
        amounts = [(then, amount) for then, amount in rows if amount is not None]
        weight = faded([(then, 1) for then, _ in amounts], scale)
        if row["amount"] is None or weight < 1e-50:
            return math.nan if row["amount"] is None else 0.0
        usual = faded(amounts, scale) / weight
        return (row["amount"] - usual) / (row["amount"] + usual)

    run = []
    for number, (then, y, row_time) in enumerate(labels):
        if all(row_time >= other for _, label, other in labels[:number] if label != y):
            run = [*run, then] if y else []
    positives = [faded([(then, y) for then, y, _ in labels], scale) for scale in scales]
    known = [faded([(then, 1) for then, *_ in labels], scale) for scale in scales]
    return [
        *((own + 2 * prior) / (n + 2) for own, n in zip(positives, known, strict=True)),
        *map(math.log1p, positives),
        *(math.log1p(faded([(then, 1) for then, _ in rows], scale)) for scale in scales),
        since(then for then, _ in rows),
        since(then for then, y, _ in labels if y),
        since(then for then, y, _ in labels if not y),
        since(run[:1]),
        math.log1p(len(run)),
        *map(against_usual, scales),
    ]
