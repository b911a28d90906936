"""Time `read` and one pass through its blocks, against Polars reading the same file."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import polars as pl
from common import fastest, hardware, markdown
from interfaces import SHAPES, frame_of

import skewstream as ss

TIMED_SHAPES = ("2,000,000 rows", "50 features", "1,000 features", "categorical", "half missing")
# How Polars writes and reads each format.
FORMATS = {
    "CSV": (pl.DataFrame.write_csv, pl.read_csv),
    "JSON Lines": (pl.DataFrame.write_ndjson, pl.read_ndjson),
}


def read_through(path):
    for _ in ss.read(path).blocks():
        pass


def timings(path):
    for shape in TIMED_SHAPES:
        n_rows, n_features, unusual = SHAPES[shape]
        frame = frame_of(n_rows, n_features, **unusual)
        for name, (write, read_in_polars) in FORMATS.items():
            write(frame, path)
            ours = fastest(partial(read_through, path))
            theirs = fastest(partial(read_in_polars, path))
            yield {
                "Shape": shape,
                "Format": name,
                "Size, MB": round(path.stat().st_size / 1e6),
                "skewstream, ms": round(ours * 1e3),
                "Polars, ms": round(theirs * 1e3),
                "Ratio": ours / theirs,
            }


if __name__ == "__main__":
    warnings.simplefilter("ignore", ss.InputWarning)
    with tempfile.TemporaryDirectory() as folder:
        rows = list(timings(Path(folder) / "rows"))
    print(f"{hardware()}, Polars {pl.__version__}\n")
    print(markdown(rows, digits=1))
