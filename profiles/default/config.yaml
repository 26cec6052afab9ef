# Snakemake applies this profile to every run, over any other. Nothing here changes a result.
__use_yte__: true
__definitions__:
  - import sys
  - from dcm.study.run.snakemake_profile import missing_settings

keep-going: true
scheduler: greedy
force-use-threads: true # Short steps then run in Snakemake's own process, which has their libraries loaded.

# The store knows what is done, and the study holds a lock of its own that a killed run cannot leave behind.
rerun-triggers: [mtime]
rerun-incomplete: true
nolock: true
drop-metadata: true

# Cores, retries and the like are set only where the command line and the site's profile leave them open.
?for name, value in missing_settings(sys.argv[1:]).items():
  ?name: ?value
