"""This module makes one condition of a simulation from its keywords: it reads their files, and checks the whole."""

import hashlib
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import PrivateAttr, ValidationInfo, model_validator

from dcm.data import QMatrix
from dcm.io.q_reader import read_q
from dcm.simulation import checks, wrong_options
from dcm.simulation.calibration import TABLES, GivenTruth, located, read_fit, tables_of, with_tables
from dcm.simulation.keywords import Keywords, require
from dcm.simulation.qmatrix import random_q, with_errors


class Scenario(Keywords):
    """This is one condition of a simulation, from which any number of data sets can be drawn.

    A relative file name is looked for in the `folder` of Pydantic's validation context, if there is one.
    """

    _q: QMatrix | None = PrivateAttr(None)
    _q_with_options: QMatrix | None = PrivateAttr(None)
    _calibration: GivenTruth = PrivateAttr(GivenTruth())

    @property
    def fixed_q(self) -> QMatrix | None:
        """This is the Q of every data set, without any options. It is None where Q is drawn at random."""
        return self._q

    @property
    def calibration(self) -> GivenTruth:
        """These are the true values that come from a saved fit or from tables."""
        return self._calibration

    @property
    def item_models(self) -> str | tuple[str, ...]:
        """This is the generating model as `dcm.fit` takes it: one name, or a name for each item."""
        names = self._calibration.models or self.model_names
        return names[0] if len(set(names)) == 1 else tuple(names[j % len(names)] for j in range(self.n_items))

    def with_options(self, q: QMatrix) -> QMatrix:
        """Give `q`, which has a row for each item, the scenario's options. Without any, it stays as it is."""
        if self._q_with_options is not None:
            return self._q_with_options
        return QMatrix.from_coding(wrong_options.with_options(q.coding, self.options)) if self.options else q

    def fingerprint(self) -> dict[str, Any]:
        """Give all the settings that decide the simulated data, as a dict from which a study's keys are hashed.

        Defaults are left out, so that a new keyword changes no stored result.
        """
        content = self.model_dump(mode="json", exclude_defaults=True, exclude={"q", "from_fit", *TABLES})
        if self._q is not None:
            content["q"] = _digest(self._q.entries.astype(np.uint8), np.array([*self._q.items, *self._q.attributes]))
        if (whole := self._q_with_options) is not None:
            labels = [label for own in whole.coding.options for label in own]
            content["coded_options"] = _digest(whole.coding.entries, np.array([*whole.coding.row_options, *labels]))
        fit = self._calibration
        if fit.distractors is not None:
            content["distractors"] = _digest(fit.distractors)
        if self.from_fit is not None and fit.eta is not None:
            content["from_fit"] = _digest(fit.eta, np.array(fit.models), np.zeros(0) if fit.pi is None else fit.pi)
        if fit.curves is not None:
            content["from_fit"] = _digest(*fit.curves.model.arrays().values())
        for name in tables_of(self):
            content[name] = _digest(getattr(fit, TABLES[name]))
        if self.hierarchy:
            content["hierarchy"] = sorted(content["hierarchy"])
        return content

    @model_validator(mode="after")
    def _resolve(self, info: ValidationInfo) -> Self:
        folder = Path((info.context or {}).get("folder", "."))
        self._read_q(folder)
        self._settle_options_and_levels()
        # One trial with a random Q and its errors shows whether they can be drawn at all, and gives Q's names.
        trial = np.random.default_rng(0)
        q = self._q or random_q(self, trial)
        for name, size in zip(("n_items", "k"), q.entries.shape, strict=True):
            require(getattr(self, name) in (0, size), f"{name} is {getattr(self, name)}, but Q has {size}")
            self.__dict__[name] = size
        with_errors(self, q, trial)
        prerequisites = q.coding.prerequisites(self.hierarchy)
        checks.check(self, q, prerequisites)
        if tables_of(self):
            require(self._q is not None or self.item_table is None, "item_table needs a q that is not random")
            self._calibration = with_tables(self._calibration, self, q, folder)
        checks.check_normal_traits(self, bool(prerequisites.any()) or self._calibration.pi is not None)
        return self

    def _read_q(self, folder: Path) -> None:
        if self.from_fit is not None:
            self._q, self._calibration = read_fit(self, folder)
            if self._calibration.curves is not None:
                self.__dict__["latent"] = "continuous"
        elif not (isinstance(self.q, str) and self.q.lower() == "random"):
            require(self.q is not None, "q is needed: a built-in name, a file, or 'random' with k and n_items")
            self._q = read_q(located(self.q, folder), levels=self.levels)
        needless = self.in_use({"composition", "identities", "balanced"})
        require(self._q is None or not needless, f"q: random is needed for {needless}")

    def _settle_options_and_levels(self) -> None:
        """Check the keywords on multiple-choice options and on attribute levels against Q, and refuse conflicts.

        A Q that lists options is then kept twice: whole, and with one row for each item, since the simulation first
        draws whether each answer is right.
        """
        q = self._q
        require(self.options != 1, "options must be 2 or more")
        require(q is not None or not self.levels, "levels needs a q that is not random")
        has_own = q is not None and bool(q.coding.options)
        require(not self.written({"distractors"}) or self.options or has_own, "distractors needs options")
        require(self.steps == 1 or not (self.options or has_own), "an item has steps or options, and not both")
        require(not (has_own and self.is_continuous), "latent: binary is needed for a Q with options")
        if q is None or not (has_own or q.coding.levels):
            return
        require(not self.q_errors, "q_errors takes a Q of 0 and 1 with a row for each item")
        require(
            not (q.coding.row_options and q.coding.levels), "simulation takes coded options or levels, and not both"
        )
        if has_own:
            is_twice = self.from_fit is not None and self.options
            require(q.coding.key and not is_twice, "from_fit gives the options, so leave out options")
            n_options = self.options or (4 if q.coding.row_options and self.from_fit is None else 0)
            self._q_with_options = QMatrix.from_coding(wrong_options.with_options(q.coding, n_options))
            self._q = q.by_item


def _digest(*arrays: np.ndarray) -> str:
    return hashlib.sha256(repr([array.tolist() for array in arrays]).encode()).hexdigest()
