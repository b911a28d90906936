"""Bringing the contents of older files up to today's format, one step at a time.

A step changes the manifest and the arrays in place. It knows the two formats by their names and
shapes alone, and so imports nothing from the code that uses them today.
"""

from collections.abc import Callable

from skewstream.storage.migrations.contents import Contents, Manifest
from skewstream.storage.migrations.from_1 import from_1_to_2

# The step that takes a file of each format to the next.
MIGRATIONS: dict[int, Callable[[Manifest, Contents], None]] = {1: from_1_to_2}
