"""Time partial credit against R's GDINA, and the jackknife against R's CDM."""

from functools import partial

import numpy as np
import pandas as pd

import dcm
from benchmarks.bench import Bench, race, table
from benchmarks.em import PEERS_RULE
from benchmarks.peers import Call
from benchmarks.timing import best_time

_JACKKNIFE = """{
first <- CDM::gdina(Y, Q, rule='DINA', weights=W[, 1], reduced.skillspace=FALSE, calc.se=FALSE, progress=FALSE)
design <- structure(list(wgt=W[, 1], wgtrep=W[, 1] * R, fayfac=1, RR=ncol(R), N=nrow(R)), class='IRT.repDesign')
capture.output(CDM::IRT.jackknife(first, design))
}"""


def assessments(bench: Bench) -> str:
    """Time EM on sim20seq, and on timss11 with the jackknife's errors. CDM takes some minutes."""
    fit = partial(dcm.fit, threads=1, monotone=False, **PEERS_RULE)
    scores, q = (pd.read_csv(bench.folder("sim20seq") / f"{name}.csv") for name in ("responses", "q"))
    call = Call("GDINA", "GDINA", "GDINA::GDINA(Y, Q, sequential=TRUE, verbose=0, control=list(nstarts=1))")
    peer = bench.peers.fastest(
        [call], {"Y": scores.to_numpy(), "Q": q.assign(item=q["item"].factorize()[0] + 1).to_numpy()}
    )
    rows = [{"Work": "Partial credit, against GDINA"} | race(best_time(partial(fit, scores, q))[0], peer.seconds)]

    folder, columns = bench.folder("timss11"), ["TOTWGT", "JKCZONE", "JKCREP"]
    data = pd.read_csv(folder / "responses.csv").merge(pd.read_csv(folder / "design.csv"))
    survey = partial(fit, data, folder / "q_domains.csv", model="dina", weights=columns[0], jackknife=columns[1:])
    seconds, _ = best_time(lambda: survey().mastery_rate_intervals())
    read = survey()
    tables = {"Y": np.asarray(read.responses), "Q": read.q.entries, "W": data[columns[:1]].to_numpy()}
    tables["R"] = read.responses.replicates
    peer = bench.peers.fastest([Call("CDM", "CDM", _JACKKNIFE)], tables)
    return table([*rows, {"Work": "TIMSS's jackknife, against CDM"} | race(seconds, peer.seconds)])
