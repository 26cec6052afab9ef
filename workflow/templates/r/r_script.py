import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np


def run_script(responses, q, seed, script):
    """Run an R script in a folder with responses.csv and q.csv. Each NAME.txt that it writes is the result NAME."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "responses.csv", responses.answers, fmt="%d", delimiter=",")
        np.savetxt(folder / "q.csv", q.entries, fmt="%d", delimiter=",")
        command = ["Rscript", Path(__file__).parent / script, str(seed)]
        finished = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if finished.returncode:
            raise RuntimeError(finished.stderr[-500:])
        return {path.stem: np.loadtxt(path) for path in folder.glob("*.txt")}
