"""The errors and the warning that are addressed to users."""


def printable(text: object) -> str:
    """Text in which names from a user's files cannot send control codes to a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in str(text))


class InputError(ValueError):
    """Bad data, names or settings. The message says what is wrong, where, and what to change."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class InputWarning(UserWarning):
    """Usable input of which the user should know something, such as a cut-off last line."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class InvalidStateError(Exception):
    """What a file holds cannot be a model's state. Loading turns this into an `InputError`."""
