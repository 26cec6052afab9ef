"""Importing this module loads all that a study's Dask worker needs, so that the workers forked afterwards share it."""

from importlib import import_module

from dcm.startup import spare_collections

spare_collections()
for _name in (
    "dcm.study.run.dispatch",
    "dcm.study.store.rebuilding",
    "dcm.api.warm_up",
    "dcm.kernels.jit.decorators",
    "scipy.special",
    "distributed",
):
    import_module(_name)
