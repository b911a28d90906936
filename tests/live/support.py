import http.client
import json
import re
from typing import NamedTuple

import numpy as np
import polars as pl

import skewstream as ss
from skewstream.storage.states import arrays_of
from tests.helpers import payments
from tests.live.background import Command

HISTORY, NEW = payments(1_000), payments(600, seed=1)
LABELS, ROWS = NEW["payment", "outcome"], NEW.drop("outcome").to_dicts()


def started(model="uob", **options):
    live = ss.LiveModel(model, **{"target": "outcome", "id": "payment"} | options)
    live.learn(HISTORY)
    return live


def card_log(n_rows, seed=11):
    """Payments with customers and terminals, each at a time of its own."""
    scenario = ss.scenario("Payments", n_rows=n_rows, n_customers=60, n_terminals=40, seed=seed)
    log = pl.concat(scenario.log()).drop("known_at")
    return log.with_columns(pl.col("paid_at") + pl.duration(microseconds=pl.row_index()))


def as_json_rows(frame):
    return frame.with_columns(pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%S%.6f")).to_dicts()


def assert_same_model(live, other):
    """All that the two have learned, and all their history, bit for bit."""
    own, others = (
        dict(arrays_of([one.model, one.state.stored_parts()["stages"]], ""))
        for one in (live, other)
    )
    assert own.keys() == others.keys()
    assert [name for name in own if own[name].tobytes() != others[name].tobytes()] == []
    assert live.model.encoder_.vocabularies == other.model.encoder_.vocabularies
    assert (live.n_waiting, live.n_in_line) == (other.n_waiting, other.n_in_line)
    np.testing.assert_array_equal(*(one.measures().drop("span") for one in (live, other)))


class Response(NamedTuple):
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Service:
    def __init__(self, state, *arguments):
        self.process = Command("serve", "--state", state, "--port", 0, *arguments)
        said = ""
        while not (found := re.search(r"Serving on (http://.*:(\d+))\n", said)):
            line = self.process.stderr.readline()
            assert line, said
            said += line
        self.url, self.port = found[1], int(found[2])

    def call(self, path, content=None, body=None, **headers):
        body = body if content is None else json.dumps(content)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        try:
            usual = {} if body is None else {"Content-Type": "application/json"}
            connection.request("GET" if body is None else "POST", path, body, usual | headers)
            response = connection.getresponse()
            return Response(response.status, dict(response.headers), response.read().decode())
        finally:
            connection.close()

    def stop(self):
        """Returns the exit status, and all that it has said since it started."""
        with self.process:
            self.process.terminate()
            said = self.process.stderr.read()
        return self.process.wait(), said

    def kill(self):
        with self.process:
            self.process.kill()
