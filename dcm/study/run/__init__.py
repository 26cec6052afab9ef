"""Running a study: what is left to do, shared out among jobs and Dask workers, under Snakemake or without it."""
