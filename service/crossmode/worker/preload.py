"""The fork server imports this, so that no child pays for an import that others put off."""

import gc
import os
import pkgutil
from importlib import import_module

PACKAGES = ("crossmode.core", "crossmode.data", "crossmode.analyses")
MODULES = (
    "crossmode.cli",
    "crossmode.worker.slot",
    "crossmode.worker.reading",
    # pyarrow imports it when it first makes an array.
    "pandas",
    "scipy.optimize",
    "scipy.special",
    "scipy.stats",
    "sklearn.metrics",
    "sklearn.model_selection",
    "sqlalchemy.dialects.postgresql.psycopg",
)

# Otherwise each child would start a pool of BLAS threads that it never uses.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
for package in PACKAGES:
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)
for name in MODULES:
    import_module(name)
import_module("crossmode.execution.threads").blas_libraries()
import_module("crossmode.analyses.jobs").library_versions()
# A collection in a child would touch, and so copy, every page of these objects.
gc.freeze()
