"""What a process of our own does first, since loading libraries is most of a short command's time."""

import atexit
import gc


def spare_collections() -> None:
    """Keep the garbage collector from walking through the libraries over and over as they load, and at the exit."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
