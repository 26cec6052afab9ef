"""An R session that times the peers' calls by CPU time, and the settings of GDINA and CDM that compete."""

import hashlib
import json
import math
import os
import shutil
import subprocess
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.timing import NotAvailable, processor

_REMEMBERED = Path(__file__).parent / ".peer_times"
Tables = dict[str, np.ndarray]  # by their names in R


class Call(NamedTuple):
    package: str
    label: str
    code: str
    outcome: str = "list()"  # R code that turns `fit` into a list of numbers
    setup: str = ""  # not timed


class Timing(NamedTuple):
    label: str
    seconds: float
    outcome: dict[str, Any]


class Peers:
    def __init__(self, reuse: bool) -> None:
        self.reuse = reuse
        self.used: set[str] = set()
        self.reused = False
        self._measured_now: set[Path] = set()

    @cached_property
    def _process(self) -> subprocess.Popen[str]:
        if not shutil.which("Rscript"):
            raise NotAvailable("Rscript is not on PATH")
        command = ["Rscript", str(Path(__file__).with_suffix(".R"))]
        # In English, so that a call that ran out of time is recognised. R ends when its input closes.
        environment = os.environ | {"LANGUAGE": "en"}
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)

    @cached_property
    def versions(self) -> dict[str, str]:
        return self._answer()

    def require(self, *packages: str) -> None:
        if absent := [package for package in packages if package not in self.versions]:
            raise NotAvailable(f"R lacks {' and '.join(absent)}")
        self.used |= {"R", *packages}

    def time(self, call: Call, tables: Tables, limit: float = math.inf) -> Timing | None:
        """The best of up to three runs, or None for a call that was stopped after `limit` seconds."""
        self.require(call.package)
        contents = [hashlib.sha256(np.ascontiguousarray(table, float)).hexdigest() for table in tables.values()]
        key = repr((call, contents, self.versions[call.package], processor()))
        path = _REMEMBERED / hashlib.sha256(key.encode()).hexdigest()[:24]
        result = json.loads(path.read_text()) if path in self._measured_now or (self.reuse and path.exists()) else None
        if result is None or result.get("stopped_after", math.inf) < limit:
            result = self._measure(call, tables, limit)
            _REMEMBERED.mkdir(exist_ok=True)
            path.write_text(json.dumps(result))
            self._measured_now.add(path)
        self.reused |= path not in self._measured_now
        return None if "stopped_after" in result else Timing(call.label, result.pop("seconds"), result)

    def fastest(self, calls: Iterable[Call], tables: Tables, best: Timing | None = None) -> Timing:
        """Of the installed packages' calls and `best`. A call is stopped once it is the slower one."""
        for call in calls:
            if call.package in self.versions:
                timing = self.time(call, tables, math.inf if best is None else 1.1 * best.seconds + 0.2)
                if timing is not None and (best is None or timing.seconds < best.seconds):
                    best = timing
        if best is None:
            raise NotAvailable("R lacks the packages for this comparison")
        return best

    def _measure(self, call: Call, tables: Tables, limit: float) -> dict[str, Any]:
        with TemporaryDirectory() as folder:
            paths = {name: f"{folder}/{name}.csv" for name in tables}
            for name, table in tables.items():
                pd.DataFrame(table).add_prefix(name).to_csv(paths[name], index=False, na_rep="NA")
            request = {"tables": paths, "call": call.code, "outcome": call.outcome, "limit": str(limit), "repeats": 3}
            request["setup"] = f"loadNamespace('{call.package}'); {call.setup}"
            print(json.dumps(request), file=self._process.stdin, flush=True)
            result = self._answer()
        if "time limit" in result.get("error", ""):
            return {"stopped_after": limit}
        if "error" in result:
            raise RuntimeError(f"{call.code} failed: {result['error']}")
        return result

    def _answer(self) -> dict[str, Any]:
        for line in self._process.stdout or ():
            if line.startswith("@"):
                return json.loads(line[1:])
        raise RuntimeError("R ended early. It needs the package jsonlite.")


def gdina_calls(model: str, monotone: bool = False, tolerance: float = 1e-4, iterations: int = 2000) -> list[Call]:
    """GDINA's compiled loop, where it applies, and its ordinary one, on the tables `Y` and `Q`."""
    compiled = ["TRUE"] if model in ("gdina", "dina", "dino") and not monotone else []
    name = "logitGDINA" if model == "lcdm" else model.upper()
    return [
        Call(
            "GDINA",
            "GDINA, Cpp" if cpp == "TRUE" else "GDINA",
            f"GDINA::GDINA(Y, Q, '{name}', mono.constraint={str(monotone).upper()},"
            f" verbose=0, control=list(conv.crit={tolerance}, maxitr={iterations}, nstarts=1, Cpp={cpp}))",
            "list(loglik=as.numeric(logLik(fit)), iterations=GDINA::extract(fit, 'nitr'))",
        )
        for cpp in [*compiled, "FALSE"]
    ]


def cdm_calls(
    model: str, monotone: bool = False, tolerance: float = 1e-4, iterations: int = 2000, weighted: bool = False
) -> list[Call]:
    """CDM's `din`, and its `gdina` with and without acceleration. Their rule ignores π, so it is the looser one.

    A monotone fit needs ROI too.
    """
    shared = f"Y, Q, rule='{model.upper()}', conv.crit={tolerance}, dev.crit=Inf, maxit={iterations}, progress=FALSE"
    shared += ", weights=W[, 1]" if weighted else ""
    outcome = "list(loglik=fit$loglike, iterations=fit$iter)"
    calls = [Call("CDM", "CDM din", f"CDM::din({shared})", outcome)] if model == "dina" and not monotone else []
    shared += f", mono.constr={str(monotone).upper()}, reduced.skillspace=FALSE, calc.se=FALSE"
    for label, pem in (("CDM gdina, PEM", "TRUE"), ("CDM gdina", "FALSE")):
        calls.append(Call("ROI" if monotone else "CDM", label, f"CDM::gdina({shared}, PEM={pem})", outcome))
    return calls
