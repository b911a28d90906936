"""Progress bars, shown on a terminal or in a notebook and gone when the work is done."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from skewstream.errors import printable

# Everything that is not a result goes to standard error, so that results can be piped.
messages = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


@contextmanager
def progress_bar(
    title: str, total: int | None, wanted: bool = True
) -> Iterator[Callable[[int], None]]:
    """Show a bar for as long as the context lasts, and yield the function that advances it."""
    shown = wanted and (messages.is_terminal or messages.is_jupyter)
    if not shown:
        yield lambda _: None
        return
    with Progress(console=messages, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(title)), total=total)
        yield lambda amount: bar.advance(task, amount)
