"""A cell is one model on one stream with one seed. It is stored under a hash of all that."""

import hashlib
import pickle
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from skewstream.disk import atomic_write
from skewstream.errors import InputError
from skewstream.evaluation.backtest import Backtest
from skewstream.evaluation.protocol import ScoringOptions, ScoringProtocol
from skewstream.evaluation.side_columns import SideColumns
from skewstream.evaluation.trial import Run, Trial
from skewstream.pipeline.schedules import Schedule
from skewstream.streams.base import Stream

FORMAT = 1  # of a cell's file. It is part of the key, so raising it has every cell computed again.


class Failure(NamedTuple):
    """Why a cell has no result. `details` is the traceback, if the error was unexpected."""

    message: str
    details: str = ""


@dataclass(frozen=True)
class Cell:
    """All that a worker needs, besides the stream's rows, to run one model on one stream."""

    stream: str  # Names are not part of the key, so renaming loses no results.
    model: str
    seed: int
    stream_fingerprint: str
    model_fingerprint: str
    pickled_model: bytes
    schedule: dict[str, Any]  # the window, the delay and the chunk

    @property
    def key(self) -> str:
        """A hash of all that the result depends on, which names the cell's file."""
        recipe = FORMAT, self.stream_fingerprint, self.model_fingerprint, self.seed, self.schedule
        return hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]

    def compute(self, stream: Stream) -> Run | Failure:
        """Run the model. Errors are returned, so that one bad cell does not end the study."""
        try:
            stream.require_two_classes()
            schedule = Schedule(self.schedule["delay"], self.schedule["chunk"]).for_replay(stream)
            protocol = ScoringProtocol(
                stream, schedule, ScoringOptions(self.schedule["window"], warm_up=0)
            )
            backtest = Backtest(stream.name, protocol, pools=False)
            trial = Trial(
                self.model, pickle.loads(self.pickled_model), {}, backtest.schema, self.seed
            )
            return backtest.run([trial], SideColumns(protocol, for_predictions=False))[0]
        except InputError as error:
            return Failure(str(error))
        except (Exception, SystemExit) as error:
            return Failure(f"{type(error).__name__}: {error}", traceback.format_exc())

    def store(self, run: Run, folder: Path) -> None:
        """Write the run's windows to the folder, with the rest as the file's metadata."""
        metadata = {
            "stream": self.stream,
            "model": self.model,
            "seed": run.seed,
            "seconds": run.seconds,
            "description": run.description,
            "megabytes": run.megabytes,
            "format": FORMAT,
        }
        with atomic_write(folder / f"{self.key}.parquet") as file:
            run.windows.write_parquet(
                file, metadata={key: str(value) for key, value in metadata.items()}
            )

    def load(self, folder: Path) -> Run | None:
        """Read the stored run. It is None if the file is missing, and also if it is damaged."""
        try:
            content = (folder / f"{self.key}.parquet").read_bytes()
            metadata, windows = pl.read_parquet_metadata(content), pl.read_parquet(content)
            return Run(
                stream=self.stream,
                model=self.model,
                seed=int(metadata["seed"]),
                seconds=float(metadata["seconds"]),
                windows=windows,
                alarms={},
                description=metadata["description"],
                megabytes=float(metadata["megabytes"]),
            )
        except (
            OSError,
            KeyError,
            ValueError,
            pl.exceptions.PolarsError,
            pl.exceptions.PanicException,
        ):
            return None
