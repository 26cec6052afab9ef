"""This package runs a simulation study.

`job_list` shares out the results that are not yet stored among jobs. Snakemake follows that list through `workflow`, or
else `local_run` does. Either way `steps` does each job: `batch_queue` cuts it into batches, and `dispatch` hands these
to this process or to Dask's workers.
"""
