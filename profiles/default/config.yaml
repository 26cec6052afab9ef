# Snakemake applies this profile to every run. Nothing here changes a result.
__use_yte__: true
__definitions__:
  - import os, sys

# This profile overrides any other, so it must leave the cores of cluster jobs alone.
?if not any(word.startswith(("--profile", "--executor")) or word == "-e" for word in sys.argv) and "SNAKEMAKE_PROFILE" not in os.environ:
  cores: all
  quiet: [rules, host]

keep-going: true
scheduler: greedy

# The store knows what is done, and the study holds a lock of its own that a killed run cannot leave behind.
rerun-triggers: [mtime]
rerun-incomplete: true
nolock: true
drop-metadata: true
