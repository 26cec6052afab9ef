"""The one error that bad input raises."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the file, the place and the cause."""
