"""What a process of our own does first, since loading libraries is most of a short command's time."""

import atexit
import gc

_USUAL, _WHILE_LOADING = gc.get_threshold()[0], 200_000


def spare_collections() -> None:
    """Keep the garbage collector from walking through the libraries over and over as they load, and at the exit."""
    gc.set_threshold(_WHILE_LOADING)
    atexit.register(gc.freeze)


def resume_collections() -> None:
    """Before a long series of fits. The collector counts objects, not bytes, so their garbage would pile up."""
    if gc.get_threshold()[0] == _WHILE_LOADING:
        gc.freeze()
        gc.set_threshold(_USUAL)
