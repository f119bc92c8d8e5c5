"""How often the garbage collector runs, in a process that is editgate's own."""

import atexit
import gc


def collect_rarely() -> None:
    """By default a quarter of a short command goes on searching what it has just imported."""
    gc.set_threshold(50_000, 2, 5)
    atexit.register(gc.freeze)  # or all would be searched again on the way out
