"""Users' own measures, computed from stored estimates in a child process that may hang or crash."""

from collections.abc import Iterator, Mapping
from types import SimpleNamespace

import numpy as np

from dcm.errors import InputError
from dcm.simulation import SimulatedData
from dcm.simulation.dataset import shaped
from dcm.study import records
from dcm.study.functions import UserFunction, loaded
from dcm.study.isolation import CallFailed, Child
from dcm.study.measures.catalogue import own_name
from dcm.study.measures.cell import CellMeasures
from dcm.study.plan import Cell, Plan
from dcm.study.store import FAILED, Row, Store


class OwnMeasures(Child):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._plan = plan

    def measure(self, measures: CellMeasures) -> None:
        for fit, data in self._stored(measures.cell) if self._plan.measures else ():
            for label, function in self._plan.measures.items():
                try:
                    values = self.call(self._plan.study.time_limit, _measure, label, function, fit, data)
                except CallFailed as error:
                    measures.problems["measure", f"{label}: {error}"] += 1
                else:
                    for name, value in values.items():
                        measures.record(own_name(name), fit["replication"], value)

    def _stored(self, cell: Cell) -> Iterator[tuple[Row, Row]]:
        store = Store(self._plan.folder)
        data = store.data(cell.condition)
        for table in store.fits(cell).tables(cell.replications):
            fits = {row["replication"]: row for row in records.rows(table) if row["status"] != FAILED}
            for row in data.rows(replication for replication in fits if replication in data.done):
                yield fits[row["replication"]], row


def stored_fit(row: Row, data: SimulatedData) -> SimpleNamespace:
    """A fit's row with its arrays in shape, as a user's measure gets it. What was not recorded is None."""
    fit = SimpleNamespace(**row, converged=row["status"] == "converged")
    n, k = data.responses.n_persons, data.q.n_attributes
    for name in ("pi", "mastery_rates", "correlations"):
        if row[name] is not None:
            setattr(fit, name, row[name].reshape(len(data.responses.group_names) or 1, -1))
    if row["classified"] is not None:
        fit.classified = np.unpackbits(np.frombuffer(row["classified"], dtype=np.uint8), count=n * k).reshape(n, k)
    if row["suggested_q"] is not None:
        fit.suggested_q = np.frombuffer(row["suggested_q"], dtype=np.uint8).reshape(-1, k)
    fit.statistics = {name: np.array(values) for name, values in row["statistics"] or ()}
    return fit


def _measure(label: str, function: UserFunction, fit: Row, data_row: Row) -> dict[str, float]:
    data = records.data_from_record(data_row)
    result = loaded(function)(stored_fit(fit, data), data)
    named = (
        {f"{label}_{key}": value for key, value in result.items()} if isinstance(result, Mapping) else {label: result}
    )
    values = {name: float(shaped(value, (), f"The value of {name}")) for name, value in named.items()}
    if np.isinf(list(values.values())).any():
        raise InputError("The value is infinite.")
    return values
