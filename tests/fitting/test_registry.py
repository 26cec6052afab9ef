"""A user's own estimator is one class, from which its flags, checks, schema and warm-up follow."""

import subprocess
import sys

PACKAGE = """
import dcm
from pydantic import Field


class Lazy(dcm.Estimator):
    name = "lazy"

    which_start: int = Field(0, ge=0, description="The start that is returned.")

    def run(self, problem, runner):
        return dcm.Solution(problem.start(self.which_start), converged=True, iterations=self.which_start)
"""
PROGRAM = """
import pytest, dcm
from dcm.cli.flags import panels
from dcm.estimators.base import Size
from dcm.api.fit_keywords import checked, options_schema
from dcm.api.warm_up import warm_up

data = dcm.simulate("k3", n=50, seed=1)
dcm.fit(data.responses, data.q, method="lazy", which_start=3).save("model.dcm")
fit = dcm.load("model.dcm")
assert (fit.method, fit.iterations, fit.score(data.responses).shape) == ("lazy", 3, (50, 3))
assert panels()["Options of some methods"]["which_start"] == (int, "The start that is returned. (lazy 0)")
assert options_schema()["properties"]["which_start"]["minimum"] == 0
warm_up(checked({"method": "lazy"}), Size(3, 50, 40))
with pytest.raises(dcm.InputError, match="no effect under method em, only under lazy"):
    dcm.fit(data.responses, data.q, method="em", which_start=3)
with pytest.raises(dcm.InputError, match="already has an estimator named 'em'"):
    class Other(dcm.Estimator):
        name = "em"
"""


def test_another_package_registers_an_estimator(tmp_path):
    (tmp_path / "mine.py").write_text(PACKAGE)
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info" / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info" / "entry_points.txt").write_text("[dcm.estimators]\nlazy = mine\n")
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, check=True)
