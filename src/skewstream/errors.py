"""The errors and the warning that are addressed to users."""


def printable(text: object) -> str:
    """Text in which names from a user's files cannot send control codes to a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in str(text))


class InputError(ValueError):
    """The error for bad data, names or settings. It is a `ValueError`.

    Its message says what is wrong, where, and what to change.

    Examples
    --------
    >>> import skewstream as ss
    >>> try:
    ...     ss.OOB(n_estimators=0).fit([[0.0], [1.0]], [0, 1])
    ... except ss.InputError as error:
    ...     print(error)
    OOB: n_estimators must be a whole number from 1 to 10,000, not 0
    """

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class InputWarning(UserWarning):
    """The warning for usable input of which one should know something, such as a cut-off line.

    Its message says what was found, and what was done about it.

    Examples
    --------
    A scheduled job that nobody watches may do better to stop at such input:

    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=InputWarning):
    ...     warnings.warn(InputWarning("the last line is cut off"))
    Traceback (most recent call last):
    skewstream.errors.InputWarning: the last line is cut off
    """

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class InvalidStateError(Exception):
    """What a file holds cannot be a model's state. Loading turns this into an `InputError`."""
