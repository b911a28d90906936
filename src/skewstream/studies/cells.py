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
from skewstream.evaluation.protocol import Protocol, Wishes
from skewstream.evaluation.side_columns import SideColumns
from skewstream.evaluation.trial import Run, Trial
from skewstream.pipeline.schedules import Schedule
from skewstream.streams.base import Stream

FORMAT = 1


class Failure(NamedTuple):
    message: str
    details: str = ""


@dataclass(frozen=True)
class Cell:
    stream: str
    model: str
    seed: int
    stream_fingerprint: str
    model_fingerprint: str
    pickled_model: bytes
    schedule: dict[str, Any]

    @property
    def key(self) -> str:
        recipe = FORMAT, self.stream_fingerprint, self.model_fingerprint, self.seed, self.schedule
        return hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]

    def compute(self, stream: Stream) -> Run | Failure:
        try:
            stream.require_two_classes()
            schedule = Schedule(self.schedule["delay"], self.schedule["chunk"]).for_stream(stream)
            protocol = Protocol(stream, schedule, Wishes(self.schedule["window"], warm_up=0))
            backtest = Backtest(stream.name, protocol, pools=False)
            trial = Trial(
                self.model, pickle.loads(self.pickled_model), {}, backtest.schema, self.seed
            )
            return backtest.run([trial], SideColumns(protocol, are_shown=False))[0]
        except InputError as error:
            return Failure(str(error))
        except (Exception, SystemExit) as error:
            return Failure(f"{type(error).__name__}: {error}", traceback.format_exc())

    def store(self, run: Run, folder: Path) -> None:
        facts = {
            "stream": self.stream,
            "model": self.model,
            "seed": run.seed,
            "seconds": run.seconds,
        }
        facts |= {"description": run.description, "megabytes": run.megabytes, "format": FORMAT}
        with atomic_write(folder / f"{self.key}.parquet") as file:
            run.windows.write_parquet(
                file, metadata={key: str(value) for key, value in facts.items()}
            )

    def stored(self, folder: Path) -> Run | None:
        """None also if the file is damaged, so that the cell is computed again."""
        try:
            content = (folder / f"{self.key}.parquet").read_bytes()
            facts, windows = pl.read_parquet_metadata(content), pl.read_parquet(content)
            seed, seconds = int(facts["seed"]), float(facts["seconds"])
            return Run(
                self.stream,
                self.model,
                seed,
                seconds,
                windows,
                {},
                facts["description"],
                float(facts["megabytes"]),
            )
        except (
            OSError,
            KeyError,
            ValueError,
            pl.exceptions.PolarsError,
            pl.exceptions.PanicException,
        ):
            return None
