"""Telling the user what a survey has decided."""

import shlex
from collections.abc import Iterator

import numpy as np

from skewstream.encoding.roles import left_out_note
from skewstream.encoding.survey import Survey
from skewstream.schema import CATEGORY_SLOTS, POSITIVE

# With fewer rows than this, a class's measures say nothing.
_FEW_POSITIVES = 10


def notes_on(survey: Survey) -> Iterator[str]:
    """Sentences on how the table was read, its label and classes, its features and its times."""
    schema = survey.schema
    yield from survey.table.notes
    guessed = "" if survey.options.target else " (choose another with --target)"
    yield f"The label is {schema.target!r}{guessed}."
    if len(schema.classes) > 1:
        yield from _notes_on_classes(survey)
    if unlabelled := survey.n_rows - sum(survey.ranking.counts):
        yield f"Rows without a label, which are neither scored nor learned: {unlabelled:,}."
    n_categorical = np.count_nonzero(schema.slots)
    yield f"Features: {schema.n_features - n_categorical} numeric, {n_categorical} categorical."
    if survey.roles.left_out:
        guesses = set(survey.roles.left_out.values()) & {"an id", "a time", "free text"}
        hint = " Bring one back with --keep, --categorical or --entity." if guesses else ""
        yield left_out_note(survey.table, survey.roles) + hint
    for feature in schema.features:
        if len(feature.categories or ()) >= CATEGORY_SLOTS and feature.name not in survey.entities:
            yield (
                f"{feature.name!r} has {len(feature.categories or ()):,} categories; models "
                f"tell the first {CATEGORY_SLOTS - 1} apart, and take the others as one."
            )
    if survey.timing.times and not survey.timing.seconds_per_unit:
        yield "The times are plain numbers, which a duration such as 7d takes for seconds."
    if not survey.timing.is_sorted:
        yield f"The rows were sorted by {survey.roles.time!r}."


def _notes_on_classes(survey: Survey) -> Iterator[str]:
    schema, counts, why = survey.schema, survey.ranking.counts, ""
    is_named = survey.options.positive is not None or survey.options.negative is not None
    if not is_named:
        is_rarest = counts.count(counts[POSITIVE]) == 1
        why = f", {'the rarest' if is_rarest else 'one of the rarest'} (see --positive)"
    yield (
        f"The positive class is {schema.positive!r}{why}: {counts[POSITIVE]:,} of "
        f"{sum(counts):,} labels, in {len(counts)} classes."
    )
    has_usual_class = 2 * counts[0] > sum(counts) or counts[POSITIVE] < _FEW_POSITIVES
    if len(counts) > 2 and has_usual_class and not is_named:
        usual = shlex.quote(str(schema.classes[0]))
        yield f"To take all the other classes together as positive, pass --negative {usual}."
