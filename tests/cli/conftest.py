import sys

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.cli import main

Q = pd.DataFrame(np.tile([[1, 0], [0, 1], [1, 1]], (3, 1)), [f"i{j}" for j in range(9)], ["add", "=carry"])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = dcm.simulate(Q, n=300, missing=0.05, seed=1).responses.to_frame().set_axis(Q.index, axis=1).fillna(9)
    frame.assign(who=["=1+1", *(f"0{i}" for i in range(299))], w=[1, 2, 3] * 100, sex=["f", "m"] * 150).to_csv(
        "data.csv", index=False
    )
    Q.to_csv("q.csv")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["dcm", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def blank_charts(monkeypatch):
    """Spare the drawing of a report's charts, which is most of a small fit's command, where no test reads them."""
    monkeypatch.setattr("dcm.report.page.rendered", lambda *_: {"svg": b'<svg width="1pt"></svg>'})
