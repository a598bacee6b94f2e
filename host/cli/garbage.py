"""Python looks for garbage after every 700 new objects, which is a quarter of the time of a command's start."""

import atexit
import gc

_USUAL = gc.get_threshold()


def start_quickly() -> None:
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)


def settle() -> None:
    """Long work begins, in which garbage must not pile up. What the start has made stays, and is not looked through."""
    if gc.get_threshold() != _USUAL:
        gc.freeze()
        gc.set_threshold(*_USUAL)
