"""The status, and the service's own requests, for Prometheus."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from skewstream.evaluation.measures import BASIC_MEASURES
from skewstream.live.monitoring.status import COUNTED, SCORE_QUANTILES

_BUCKET_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0)
_QUEUES = {
    "waiting": "Rows that wait for their labels.",
    "held": "Labels that are held back until their time.",
    "in_line": "Labels that wait for those of earlier rows.",
}
_FEATURE_SIGNALS = {
    "drift": "The Kolmogorov-Smirnov distance of the latest window from the usual values.",
    "missing": "The share of missing values in the latest window.",
    "unseen": "The share of new categories or entities, or of numbers outside the usual range.",
}


class Metrics(Collector):
    """Collects the figures of the state at each scrape, and counts this process's requests.

    The state's figures take in all processes and outlive a restart. Those of requests do not.
    """

    def __init__(self, status: Callable[[], dict[str, Any]]) -> None:
        self._status, self.registry = status, CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        seconds = Histogram(
            "skewstream_request_seconds",
            "How long requests took, once the server had read their headers.",
            ["route", "status"],
            registry=self.registry,
            buckets=_BUCKET_SECONDS,
        )
        self._seconds_of = cache(seconds.labels)
        self._bad_rows = Counter(
            "skewstream_bad_rows", "Rows that got an error.", registry=self.registry
        )

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._seconds_of(route, status).observe(seconds)

    def count_bad_rows(self, n_rows: int) -> None:
        self._bad_rows.inc(n_rows)

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        for name, text in COUNTED.items():
            yield CounterMetricFamily(f"skewstream_{name}", f"{text}.", status["counts"][name])
        for name, text in _QUEUES.items():
            yield GaugeMetricFamily(f"skewstream_{name}", text, status[name])
        spans, features = status["measures"], status["features"]
        yield _gauge(
            "measure",
            "Those that the labels can support, over the latest labels and over all.",
            ("span", "measure"),
            {(span["span"], name): span[name] for span in spans for name in BASIC_MEASURES},
        )
        shares = {(span["span"],): span["labelled_share"] for span in spans}
        yield _gauge(
            "labelled_share", "The share of rows that measures rest on.", ("span",), shares
        )
        for day in status["days"]:
            yield _gauge(
                "alert_rate",
                "The share of the latest day's rows that were flagged.",
                (),
                {(): day["alert_rate"]},
            )
            scores = {(str(share),): day["scores"][name] for name, share in SCORE_QUANTILES.items()}
            yield _gauge(
                "score", "The spread of the latest day's scores.", ("share_below",), scores
            )
        for name, text in _FEATURE_SIGNALS.items():
            levels = {(feature["name"],): feature[name] for feature in features}
            yield _gauge(f"feature_{name}", text, ("feature",), levels)
        active = {
            (alarm["signal"], alarm["feature"] or ""): 1
            for alarm in status["alarms"]
            if alarm["is_active"]
        }
        yield _gauge("alarm", "1 for each alarm that is active.", ("signal", "feature"), active)
        yield _gauge("active_alarms", "How many alarms are active.", (), {(): len(active)})


def _gauge(name: str, text: str, labels: tuple[str, ...], values: dict[Any, Any]) -> Metric:
    """A gauge with a sample for each tuple of label values, except where the value is None."""
    gauge = GaugeMetricFamily(f"skewstream_{name}", text, labels=labels)
    for label_values, value in values.items():
        if value is not None:
            gauge.add_metric(label_values, value)
    return gauge
