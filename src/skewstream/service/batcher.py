"""Handing requests to the live model. Those that come together share one write to the disk."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from skewstream.errors import InputError
from skewstream.live.answers import Extras
from skewstream.live.by_dicts import Fate
from skewstream.live.scorer import LiveModel

# A long list is taken in parts of some milliseconds, between which others get their turns.
_ROWS_PER_TURN, _LABELS_PER_TURN, _EXPLAINED_PER_TURN = 1_000, 100, 20
_SECONDS_BETWEEN_CATCH_UPS, _SECONDS_AFTER_TROUBLE = 0.05, 1.0
# While another process keeps the state, the event loop is blocked for one attempt at a time.
_SECONDS_PER_ATTEMPT, _SECONDS_TO_GIVE_UP = 0.05, 10.0

# A request takes two rounds of the event loop to become a job. So a turn starts once no job has
# come for longer than that, or once there are enough of them.
_QUIET_ROUNDS, _JOBS_WORTH_A_TURN = 2, 32

_kind_of = attrgetter("kind")


def unavailable(reason: str | None) -> HTTPException:
    """The response for when nothing can be recorded, and the request may be sent again."""
    return HTTPException(503, reason, {"Retry-After": "1"})


class _Kind(NamedTuple):
    """What is to be done with a job's rows. In sorted order, answers come before labels."""

    learns: bool = False
    explains: bool = False
    overrules: bool = False
    allows_new_classes: bool = False


_ANSWER, _EXPLAIN = _Kind(), _Kind(explains=True)


class _Job(NamedTuple):
    """Some rows of one request, and where their replies go."""

    kind: _Kind
    rows: Sequence[Any]
    result: asyncio.Future
    since: float  # when it was queued, by `time.monotonic`


class Batcher:
    """Queues the rows of requests as jobs, and does several jobs in one turn at the state.

    All work is done in the event loop's own thread, since handing it over would cost more.

    Attributes
    ----------
    trouble : str or None
        Why the state could not be read or written when that was last tried.
    """

    def __init__(self, live: LiveModel, extras: Extras) -> None:
        self.live, self.extras = live, extras
        self.trouble: str | None = None
        self._jobs: deque[_Job] = deque()

    async def answer(self, rows: Sequence[Any], explains: bool) -> list[dict[str, Any]]:
        """A reply for each row, once all of them are on the disk."""
        kind, size = (_EXPLAIN, _EXPLAINED_PER_TURN) if explains else (_ANSWER, _ROWS_PER_TURN)
        replies = []
        for start in range(0, len(rows), size):
            replies += await self._submit(kind, rows[start : start + size])
        return replies

    async def learn(
        self, rows: Sequence[Any], overrules: bool, allows_new_classes: bool
    ) -> tuple[list[Fate], list[Any]]:
        """What became of each row, and the classes that were added meanwhile."""
        fates, n_classes = [], self.live.model.schema_.n_classes
        kind = _Kind(learns=True, overrules=overrules, allows_new_classes=allows_new_classes)
        for start in range(0, len(rows), _LABELS_PER_TURN):
            fates += await self._submit(kind, rows[start : start + _LABELS_PER_TURN])
        return fates, self.live.model.encoder_.classes.labels[n_classes:]

    async def keep_up(self) -> None:
        """Follow other processes while no request comes, and try again after trouble."""
        while True:
            await asyncio.sleep(
                _SECONDS_AFTER_TROUBLE if self.trouble else _SECONDS_BETWEEN_CATCH_UPS
            )
            try:
                if self.trouble:
                    with self.live.turn(timeout=_SECONDS_PER_ATTEMPT):
                        self.trouble = None
                self.live.catch_up()
            except (OSError, InputError) as error:
                self.trouble = _reason(error)

    def _submit(self, kind: _Kind, rows: Sequence[Any]) -> asyncio.Future:
        loop = asyncio.get_running_loop()
        if not self._jobs:
            loop.call_soon(self._gather, 1, 1)
        job = _Job(kind, rows, loop.create_future(), time.monotonic())
        self._jobs.append(job)
        return job.result

    def _gather(self, n_jobs_before: int, n_quiet_rounds: int) -> None:
        """Put off the turn while requests keep coming, since it costs as much as six of them."""
        n_quiet_rounds = n_quiet_rounds + 1 if len(self._jobs) == n_jobs_before else 0
        if n_quiet_rounds > _QUIET_ROUNDS or len(self._jobs) >= _JOBS_WORTH_A_TURN:
            self._take_turn()
        else:
            asyncio.get_running_loop().call_soon(self._gather, len(self._jobs), n_quiet_rounds)

    def _take_turn(self) -> None:
        """Do the oldest jobs in one turn at the state, and settle their results."""
        jobs, n_rows = [], 0
        while self._jobs and n_rows < _ROWS_PER_TURN:
            jobs.append(self._jobs.popleft())
            n_rows += len(jobs[-1].rows)
        jobs.sort(key=_kind_of)
        results: list[Any]
        try:
            with self.live.turn(timeout=_SECONDS_PER_ATTEMPT):
                results = self._results_of(jobs)
            self.trouble = None
        except (OSError, InputError) as error:
            has_time_left = time.monotonic() < jobs[0].since + _SECONDS_TO_GIVE_UP
            if isinstance(error, TimeoutError) and has_time_left:
                self._jobs.extendleft(reversed(jobs))
                jobs = []
            else:
                self.trouble = _reason(error)
            results = [unavailable(self.trouble) for _ in jobs]
        except Exception as error:  # A bug must not leave the requests hanging.
            results = [error] * len(jobs)
        for job, result in zip(jobs, results, strict=True):
            if job.result.cancelled():
                continue
            if isinstance(result, Exception):
                job.result.set_exception(result)
            else:
                job.result.set_result(result)
        if self._jobs:
            asyncio.get_running_loop().call_soon(self._take_turn)

    def _results_of(self, jobs: list[_Job]) -> list[Any]:
        """The replies to each job.

        The jobs are sorted by kind, and each kind is done in one call.
        """
        results: list[Any] = []
        for kind, group in groupby(jobs, _kind_of):
            lists = [job.rows for job in group]
            rows = [row for one_list in lists for row in one_list]
            replies: list[Any]
            if kind.learns:
                replies = self.live.learn_each(rows, kind.overrules, kind.allows_new_classes).fates
            else:
                replies = self.live.answer_each(rows, Extras(self.extras.features, kind.explains))
            start = 0
            for one_list in lists:
                results.append(replies[start : start + len(one_list)])
                start += len(one_list)
        return results


def _reason(error: OSError | InputError) -> str:
    if isinstance(error, TimeoutError):
        return "another process keeps the state"
    return f"the state cannot be used: {getattr(error, 'strerror', None) or error}"
