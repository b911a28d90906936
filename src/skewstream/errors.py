"""The one error and the one warning that are addressed to users."""


class InputError(ValueError):
    """Bad data, names or settings. The message says what is wrong, where, and what to change."""


class InputWarning(UserWarning):
    """Usable input of which the user should know something, such as a cut-off last line."""
