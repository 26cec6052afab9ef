"""This module says which parts of a data set a user's estimator is called with."""

from collections.abc import Collection

from dcm.study.user_code.functions import UserFunction

_PARTS = ("responses", "q", "extra", "truth")


def estimator_arguments(function: UserFunction, options: Collection[str]) -> tuple[list[str], list[str]]:
    """Say which of responses, q, extra and truth a user's estimator takes by position, and which by name.

    A parameter of one of these names gets that piece of the data set, unless the study file's `options` set it. The
    first two parameters may have any other names, and then get the answers and Q.
    """
    by_position: list[str] = []
    first_two = [*function.positional, "*"] if "*" in function.positional else function.positional
    for name, part in zip(first_two, _PARTS[:2], strict=False):
        if name != part and name in (*_PARTS, "seed", *options):
            break
        by_position.append(part)
    by_name = [part for part in _PARTS if part in (function.parameters or ()) and part not in (*by_position, *options)]
    return by_position, by_name
