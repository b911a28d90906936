"""A live model's answers as a table."""

import polars as pl

from skewstream.arrays import Floats
from skewstream.base.encoded import Predictions
from skewstream.encoding.encoder import Encoder
from skewstream.schema import POSITIVE


def frame_of_answers(
    encoder: Encoder, ids: pl.Series | None, answers: Predictions, served: Floats | None = None
) -> pl.DataFrame:
    """With the rows that were `served`, it also has the features that the history made."""
    labels, known = encoder.classes.labels, encoder.classes.sorted_labels
    shown = pl.Series([known[0] if label is None else label for label in labels], strict=False)
    columns = {
        "prediction": shown.gather(answers.labels),
        "probability": answers.proba[:, POSITIVE],
    }
    if len(labels) > 2:
        columns |= {f"probability_{label}": answers.proba[:, c] for c, label in enumerate(labels)}
    if served is not None:
        made = range(len(encoder.names) - encoder.n_made, len(encoder.names))
        columns |= {encoder.names[j]: pl.Series(served[:, j], nan_to_null=True) for j in made}
    if ids is not None:
        columns = {f"{ids.name}_id" if ids.name in columns else ids.name: ids, **columns}
    return pl.DataFrame(columns)
