"""The one error that bad input raises."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the file, the place and the cause.

    Examples
    --------
    >>> import dcm
    >>> try:
    ...     dcm.fit([[0, 1]], [[1], [1]], methd="em")
    ... except dcm.InputError as error:
    ...     print(error)
    There is no option 'methd'. Did you mean 'method'?
    """


class OptionError(InputError):
    """A keyword cannot be used. A caller that read it from a file can add its place."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option
