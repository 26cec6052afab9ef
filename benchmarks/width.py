"""Every public function and command, on a small input and on larger ones."""

import inspect
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

import dcm
from benchmarks.bench import Bench, duration, ratio, table, untouched
from benchmarks.timing import command_seconds

_SMALL = {"q": "random", "correlation": 0.4, "missing": 0.1, "groups": 2, "k": 4, "n_items": 20, "n": 300}
_LARGER = {
    "10 × persons": {"n": 3000},
    "10 × items": {"n_items": 200},
    "10 × groups": {"groups": 20},
    "10 × attributes, 5 × items": {"k": 40, "n_items": 100},
    "N=20,000, 50 items, K=6": {"k": 6, "n_items": 50, "n": 20_000},
}
_METHODS: dict[str, dict[str, Any]] = {"npc": {"model": "dina"}} | {
    name: {} for name in ("auto", "search", "em", "mcdm", "emhrm", "mh", "gibbs", "stem", "vb", "gnpc")
}
_COMMANDS = {
    "--help": "",
    "fit": "responses.csv q.csv --group group --threads 1 --out out",
    "score": "out responses.csv --group group --out scores.csv",
    "assemble": "out --length 10 --out forms",
    "trend": "2025=out 2026=later.dcm --out trend",
    "learn": "responses.csv --k {k} --group group --threads 1 --out learnt",
    "compare-rules": "responses.csv q.csv --threads 1",
    "init": "",
    "schema": "",
    "plan": "width.yaml",
    "run": "width.yaml --cores 1",
    "status": "width.yaml",
    "replay": "width.yaml --condition 1 --estimator auto --replication 1",
    "archive": "width.yaml --out width.zip",
    "verify": "width.zip",
    "merge": "width.yaml width.zip",
}


def width(bench: Bench) -> str:
    """Every public function and command, and how its time grows from the small input."""
    small = _time_everything(_SMALL, 2)
    others = {} if bench.tiny else {name: _time_everything(_SMALL | more, 1) for name, more in _LARGER.items()}
    return table(
        [
            {"": f"`{name}`", "Small": duration(seconds)}
            | {size: ratio(own[name] / seconds) if name in own else "" for size, own in others.items()}
            for name, seconds in small.items()
        ]
    )


class _Clock:
    """What is refused at a size gets no time. A first round compiles and imports, so it needs two runs."""

    def __init__(self, runs: int) -> None:
        self.runs, self.seconds = runs, dict[str, float]()

    def time(self, name: str, work: Callable[..., object], prepare: Callable[[], Any] | None = None) -> None:
        with suppress(dcm.InputError):
            self.seconds[name] = min(_once(work, prepare) for _ in range(self.runs))


def _once(work: Callable[..., object], prepare: Callable[[], Any] | None) -> float:
    arguments, began = () if prepare is None else (prepare(),), time.process_time()
    work(*arguments)
    return time.process_time() - began


def _time_everything(design: dict[str, Any], runs: int) -> dict[str, float]:
    with TemporaryDirectory() as scratch:
        folder, clock, data = Path(scratch), _Clock(runs), dcm.simulate(**design)
        files = folder / "responses.csv", folder / "q.csv"
        data.responses.to_frame().to_csv(files[0], index=False)
        data.q.to_frame().to_csv(files[1])
        study = {"name": "width", "replications": 2, "design": design, "estimators": {"auto": {}}}
        (folder / "width.yaml").write_text(yaml.safe_dump(study))

        clock.time("dcm.simulate", partial(dcm.simulate, **design))
        clock.time("dcm.data.read_data, CSV", partial(dcm.data.read_data, *files, group="group"))
        fit = partial(dcm.fit, data.responses, data.q, threads=1, progress=False)
        for method, options in _METHODS.items():
            clock.time(f"dcm.fit, {method}", partial(fit, method=method, **options))
        for call in (dcm.fit_rules, dcm.compare_rules):
            clock.time(f"dcm.{call.__name__}", partial(call, data.responses, data.q, threads=1))
        clock.time("dcm.learn_q", partial(dcm.learn_q, data.responses, design["k"], threads=1, progress=False))
        fitted = fit()
        clock.time("dcm.compare", partial(dcm.compare, fit(model="dina"), fitted))
        panel = dcm.simulate(**design | {"k": 2, "covariates": 2, "occasions": 2})
        _time_methods(clock, fitted, dcm.fit(panel.responses, panel.q, threads=1, progress=False), folder)
        clock.time("dcm.load", partial(dcm.load, folder / "model.dcm"))
        clock.time("replay of an adaptive test", partial(fitted.adaptive(max_items=10).replay, data.responses))
        next_year = partial(fit, fixed=fitted)
        clock.time("dcm.fit, with anchors", next_year)
        (later := next_year()).save(folder / "later.dcm")
        clock.time("dcm.trend", partial(dcm.trend, {"2025": fitted, "2026": later}))
        for name, arguments in _COMMANDS.items():
            if name != "compare-rules" or "dcm.compare_rules" in clock.seconds:
                command = [sys.executable, "-m", "dcm.cli", name, *arguments.format(**design).split()]
                clock.seconds[f"dcm {name}"] = command_seconds(command, folder)[0]
        # Of one run, since a second would find nothing to do.
        clock.seconds["dcm.run_study"] = _once(
            partial(dcm.run_study, folder / "width.yaml", results=folder / "r"), None
        )
        clock.time("dcm.load_results", lambda: dcm.load_results(folder / "results" / "width").summary)
    return clock.seconds


def _time_methods(clock: _Clock, fitted: dcm.Fit, panel: dcm.Fit, folder: Path) -> None:
    """Found by inspection, so that none is left out. Each gets a fit that has computed nothing yet."""
    arguments = {
        "score": (fitted.responses,),
        "save": (folder / "model.dcm",),
        "report": (folder / "report.html",),
        "bootstrap": (4,),
        "form_accuracy": (fitted.q.items[:10],),
        "assemble": (10,),
    }
    for name, method in inspect.getmembers(dcm.Fit, inspect.isfunction):
        if not name.startswith("_"):

            def call(fit: dcm.Fit, method: Any = method, name: str = name) -> object:
                return method(fit, *arguments.get(name, ()))

            own = panel if name in ("transitions", "covariate_effects") else fitted
            clock.time(f"fit.{name}", call, partial(untouched, own))
