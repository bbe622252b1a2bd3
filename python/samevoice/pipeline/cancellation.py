"""Lets worker threads stop soon after Ctrl-C or an error, which only the main thread sees."""

import threading

_local = threading.local()


class Cancelled(Exception):
    """The job that this thread works for has ended."""


def watch(stop: threading.Event) -> None:
    """Make `check` on this thread follow the event."""
    _local.stop = stop


def check() -> None:
    """Call between steps that take a fraction of a second."""
    if hasattr(_local, "stop") and _local.stop.is_set():
        raise Cancelled
