"""A nursery for the tests. Its copies are `dcm` and `snakemake` commands, and their jobs, with the imports done.

python warm.py COMMAND...    has it run a command
"""

import os
import socket
import sys

from dcm.startup import spare_collections
from dcm.study.run import job_main, nursery


def command(path, program, *arguments):
    nursery.start = lambda: path
    if program == "snakemake":
        from snakemake.cli import main
    elif program == "dcm":
        from dcm.cli import main
    else:
        return job_main.do_job(program, *arguments)
    sys.argv = [program, *arguments]
    try:
        main()
    except SystemExit as stop:
        return stop.code or 0
    return 0


def serve(descriptor):
    spare_collections()
    with socket.socket(fileno=os.dup(descriptor)) as listener:
        path = listener.getsockname()
    for module in ("snakemake.cli", "dcm.cli", "dcm.study.run.workflow", *job_main.MODULES):
        __import__(module)
    return nursery.serve(descriptor, (), lambda *words: command(path, *words))


if __name__ == "__main__":
    sys.exit(serve(int(sys.argv[2])) if sys.argv[1] == nursery.SERVE else nursery.hand_over(sys.argv[1:]) != 0)
