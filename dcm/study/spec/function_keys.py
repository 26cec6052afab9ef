"""This module derives the seeds of users' functions in a study, and the hashes that name their stored results."""

from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from dcm.study.spec.fitters import own_revisions
from dcm.study.spec.keys_and_seeds import condition_key, digest
from dcm.study.store import format1, format2
from dcm.study.store.format2 import ReleasedFunction
from dcm.study.user_code.functions import UserFunction
from dcm.study.user_code.named_files import file_digest, relative_name, strings_in
from dcm.study.user_code.versions import Version, input_files


class FunctionKeys:
    """This finds the hashes under which the results of the user's functions in a study file are stored in `results`.

    The hashes depend on the present state of each function's code and input files.
    """

    def __init__(self, study_file: Path, results: Path) -> None:
        self._study_file, self._source, self._results = study_file.resolve(), study_file.absolute().parent, results
        self._inputs = cache(self._find_inputs)

    def format1_code(self, function: UserFunction, version: Version, options: dict[str, Any] | None) -> str | None:
        """Return dcm 0.1's hash of a user's function if the results that it stored are still valid, and else None.

        `options` are those of an estimator, and None for a generator.
        """
        released = self._released_form(function)
        if not released or released.is_doubtful or version.key != version.released_key:
            return None
        is_same = options is None or format1.has_same_numbers(own_revisions(released.methods, options))
        return released.code if is_same else None

    def _released_form(self, function: UserFunction) -> ReleasedFunction | None:
        """Return what an earlier version of dcm wrote about this function, if it ran this study."""
        return self._released.get(format2.label_of(function, self._source))

    def generator_seed(self, function: UserFunction, study_seed: int, settings: dict[str, Any]) -> str:
        """Return the text from which a generator's seeds are derived. An edit of the code does not change it."""
        if released := self._released_form(function):
            return released.generator_seed(study_seed, settings)
        return condition_key(study_seed, [self._reference(function), settings])

    def of_generator(self, function: UserFunction, settings: dict[str, Any], seed: str, is_common: bool) -> Version:
        """Identify the present state of a user's generator with these settings, which locates its stored data.

        `is_common` says that several conditions share `seed`.
        """

        def released_key(released: ReleasedFunction, revisions: dict[str, int]) -> str:
            return released.generator_key(seed, revisions, self._results, self._source)

        return self._version(function, settings, ["generator", seed], None if is_common else released_key)

    def of_estimator(self, function: UserFunction, options: dict[str, Any], true_q: bool) -> Version:
        """Identify the present state of a user's estimator with these options, which locates its stored fits.

        `true_q` says that it is given the true Q, and not the one with simulated errors.
        """

        def released_key(released: ReleasedFunction, revisions: dict[str, int]) -> str:
            return released.estimator_key(options, true_q, revisions, self._results, self._source)

        return self._version(function, options, ["estimator", true_q], released_key)

    def of_measure(self, function: UserFunction) -> Version:
        """Identify the present state of the code and input files of a user's measure, so that edits are noticed."""
        return self._version(function, {}, ["measure"], None)

    @cached_property
    def _released(self) -> dict[str, ReleasedFunction]:
        return format2.released_functions(self._results, self._source)

    def _reference(self, function: UserFunction) -> str:
        return f"{relative_name(function.path, self._source)}:{function.name}"

    def _version(
        self,
        function: UserFunction,
        keywords: dict[str, Any],
        role: list[Any],
        released_key: Callable[[ReleasedFunction, dict[str, int]], str] | None,
    ) -> Version:
        """Identify the present state of the code and input files of a user's function with these keywords.

        `role` says whether it is a generator, estimator or measure. `released_key` computes the hash under which dcm
        0.2 stored its results, if there is one.
        """
        released, key = self._released_form(function), None
        if released_key and released and released.adopted_code == function.code:
            key = released_key(released, own_revisions(released.methods, keywords))
        use = [*role, self._reference(function), keywords]
        code = digest([function.code, own_revisions(function.methods, keywords)])
        inputs = self._inputs(function, tuple(sorted(strings_in(keywords))))
        return Version.find(use, code, inputs, self._results, self._source, key)

    def _find_inputs(self, function: UserFunction, strings: tuple[str, ...]) -> dict[str, str]:
        """Return a hash of each file that a user's function names, apart from the study file and the results."""
        return {
            name: content
            for name, path in input_files(function, {"strings": strings}, self._source).items()
            if path != self._study_file and not path.is_relative_to(self._results.resolve())
            if (content := file_digest(path))
        }
