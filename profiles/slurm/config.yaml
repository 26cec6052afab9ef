# snakemake --profile slurm. Nothing here changes a result.

# Your site's settings and limits.
default-resources:
  # slurm_account: my-account
  # slurm_partition: my-partition
  job_cores: 2 # cores, and Dask workers, of one estimation job
  job_minutes: 30 # work is packed into jobs that are forecast to take this long
  max_minutes: 1440 # no job asks for more time,
  max_mb: 64000 # or more memory
jobs: 100 # at most this many are queued or running

executor: slurm
retries: 2 # each retry keeps the finished fits, and asks for twice the time and memory
latency-wait: 60
slurm-status-command: squeue # sacct hangs where there is no accounting; squeue needs a MinJobAge above 180 s
slurm-init-seconds-before-status-checks: 2
