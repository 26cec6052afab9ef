"""Time dcm and the installed R packages, print the tables, and rewrite those that docs/speed.md shows."""

import argparse
import os
import sys

# Before NumPy or R starts: one thread for both sides, and the BLAS kernel that suits this CPU.
os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"))
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

from benchmarks import page
from benchmarks.bench import Bench
from benchmarks.peers import Peers
from benchmarks.sections import SECTIONS
from benchmarks.timing import NotAvailable, processor

listing = "\n".join(f"  {name:14}{section.__doc__}" for name, section in SECTIONS.items())
parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=f"sections:\n{listing}")
parser.formatter_class = argparse.RawDescriptionHelpFormatter
parser.add_argument("sections", nargs="*", metavar="SECTION", help="all of them, unless some are named")
parser.add_argument("--tiny", action="store_true", help="check the sections on tiny inputs, and leave the docs alone")
parser.add_argument("--reuse-peers", action="store_true", help="take the peers' times from an earlier run, if any")
arguments = parser.parse_args()
if unknown := [name for name in arguments.sections if name not in SECTIONS]:
    parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")

print(f"On {processor()}.")
peers = Peers(arguments.reuse_peers)
for name in arguments.sections or SECTIONS:
    peers.used, peers.reused = set(), False
    try:
        content = f"{SECTIONS[name](Bench(peers, arguments.tiny))}\n\n{page.stamp(name, peers)}"
    except NotAvailable as reason:
        print(f"Skipped {name}: {reason}.", file=sys.stderr)
        continue
    print(f"\n{content}\n", flush=True)
    if not arguments.tiny:
        page.PAGE.write_text(page.rewrite(page.PAGE.read_text("utf-8"), name, content), "utf-8")
