"""Computing cells in local processes or on a Dask cluster. Only the caller touches the disk."""

import os
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool

from joblib import Parallel, delayed, effective_n_jobs

from skewstream.errors import InputError
from skewstream.evaluation.trial import Run
from skewstream.streams.base import InMemory, Stream
from skewstream.streams.scenarios.base import Generated
from skewstream.studies.cells import Cell, Failure

FinishedCell = tuple[Cell, Run | Failure]

_SECONDS_BETWEEN_CHECKS = 0.3
_DIED = Failure("the process that ran it died, from a crash or for lack of memory")


def _compute(number: int, cell: Cell, stream: Stream) -> tuple[int, Run | Failure]:
    return number, cell.compute(stream)


def _end_with_parent(parent: int) -> None:
    """Make this worker exit once the study's process is gone. A killed one cannot say so."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_SECONDS_BETWEEN_CHECKS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def locally(cells: list[Cell], streams: dict[str, Stream], jobs: int) -> Iterator[FinishedCell]:
    """Compute cells in `jobs` processes, and yield each with its outcome as it is done."""
    pending = dict(enumerate(cells))
    # joblib renews a worker that has grown, as ours do on loading kernels. No cell is lost by it.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")

    def run(numbers: list[int]) -> Iterator[FinishedCell]:
        tasks = [delayed(_compute)(n, cells[n], streams[cells[n].stream]) for n in numbers]
        parallel = Parallel(
            jobs,
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,
            initializer=_end_with_parent,
            initargs=(os.getpid(),),
        )
        for number, outcome in parallel(tasks):
            yield pending.pop(number), outcome

    while pending:
        try:
            yield from run(list(pending))
        except BrokenProcessPool:
            # One of the cells under way took the pool down. Alone, each shows whether it was that.
            for number in list(pending)[: 2 * effective_n_jobs(jobs)]:
                try:
                    yield from run([number])
                except BrokenProcessPool:
                    yield pending.pop(number), _DIED


def on_cluster(
    cells: list[Cell], streams: dict[str, Stream], address: str
) -> Iterator[FinishedCell]:
    """Compute cells on the Dask cluster at `address`, and yield each as it is done."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: install skewstream with its extra 'dask'"
        ) from None

    with distributed.Client(address, set_as_default=False) as client:
        # A file's rows travel as a task's result, which Dask makes again if their worker is lost.
        needed = {cell.stream: streams[cell.stream] for cell in cells}
        sent = {}
        for name, stream in needed.items():
            if isinstance(stream, Generated):
                sent[name] = stream
            else:
                sent[name] = client.submit(_as_is, InMemory(stream), pure=False)
        futures = {
            client.submit(cell.compute, sent[cell.stream], pure=False): cell for cell in cells
        }
        for future in distributed.as_completed(list(futures), loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = Failure(f"{type(error).__name__}: {error}")
            yield futures.pop(future), outcome
            future.release()


def _as_is(stream: Stream) -> Stream:
    return stream
