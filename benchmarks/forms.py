"""Forms and adaptive tests: how long choosing takes, on cdcatR's bank and on a very large one."""

from functools import partial
from time import process_time

import numpy as np

import dcm
from benchmarks.bench import Bench, Row, duration, table
from benchmarks.timing import best_time
from dcm.io.response_reader import read_responses
from dcm.simulation import SimulatedData


def forms(bench: Bench) -> str:
    """Replays and forms on bank180, and a sitting and three forms at K=50 with 2,000 items."""
    if bench.tiny:
        model, data = _simulated_bank(2, 30)
        answers = data.responses
    else:
        folder = bench.folder("bank180")
        model = dcm.from_table(folder / "items.csv", folder / "q.csv")
        answers = read_responses(folder / "responses.csv", model.q)
    rows: list[Row] = []
    for rule in ("gdi", "jsd", "mpwkl"):
        seconds, found = best_time(partial(model.adaptive(rule, max_items=15).replay, answers))
        rows.append(
            _row(f"An item of a replay by {rule}", seconds / sum(map(len, found.items)), found.persons.certainty)
        )
    for length in bench.size((5, 10, 15), (5,)):
        seconds, found = best_time(partial(model.assemble, length))
        rows.append(_row(f"A form of {length}", seconds, found.accuracy["accuracy_map"].iloc[-1]))
    return table(rows + _large(*bench.size((50, 2000, 150), (3, 30, 6))))


def _large(k: int, n_items: int, length: int) -> list[Row]:
    """Each item of the sitting is timed together with resuming it, as a web service would."""
    model, data = _simulated_bank(k, n_items)
    test, answers = model.adaptive(max_items=length), data.to_frame().iloc[0].to_dict()
    sitting = test.start()
    sitting.next_item()
    start = process_time()
    while (item := sitting.next_item()) is not None:
        sitting.answer(item, answers[item])
        sitting = test.resume(sitting.to_json())
    chosen = _row(f"An item of a sitting, K={k}", (process_time() - start) / length, sitting.certainty)
    seconds, found = best_time(partial(model.assemble, length, forms=3), least=1)
    return [chosen, _row(f"Three forms of {length}, K={k}", seconds, found.accuracy.groupby("form").accuracy.last())]


def _simulated_bank(k: int, n_items: int) -> tuple[dcm.Fit, SimulatedData]:
    spread = {"low": 0.05, "high": 0.3}
    data = dcm.simulate("random", 20, k=k, n_items=n_items, guess=spread, slip=spread, seed=1)
    return dcm.from_table(data.success_probabilities().rename(columns={"true": "estimate"}), data.q), data


def _row(task: str, seconds: float, right: float | np.ndarray) -> Row:
    return {"Task": task, "Time": duration(seconds), "Profiles expected right": f"{np.mean(right):.3f}"}
