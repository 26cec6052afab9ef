"""Holds back Python's garbage collector while a command loads its libraries, which is most of a short one's time."""

import atexit
import gc

_USUAL_THRESHOLD, _THRESHOLD_WHILE_LOADING = gc.get_threshold()[0], 200_000


def spare_collections() -> None:
    """Keep the collector from walking through the libraries again and again as they load, and once more at the exit."""
    gc.set_threshold(_THRESHOLD_WHILE_LOADING)
    atexit.register(gc.freeze)


def resume_collections() -> None:
    """Undo `spare_collections` before a long series of fits, whose garbage would otherwise pile up."""
    if gc.get_threshold()[0] == _THRESHOLD_WHILE_LOADING:
        gc.freeze()
        gc.set_threshold(_USUAL_THRESHOLD)
