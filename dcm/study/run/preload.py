"""Imported by the process that a job's Dask workers are forked from, so that all of them start with their libraries."""

from importlib import import_module

from dcm.startup import spare_collections

spare_collections()
for module in ("distributed", "dcm.study.run.dispatch", "dcm.api.warm_up"):
    import_module(module)
