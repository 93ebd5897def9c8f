"""The fork server imports this, so that no child pays for an import that others put off."""

import gc
import os
import pkgutil
from importlib import import_module
from importlib.util import find_spec

PACKAGES = ("crossmode.core", "crossmode.data", "crossmode.analyses")
MODULES = (
    "crossmode.cli",
    "crossmode.worker.slot",
    "crossmode.worker.errands",
    "crossmode.worker.exports",
    "crossmode.worker.reading",
    "crossmode.worker.requests",
    "crossmode.worker.rendering",
    "crossmode.report.document",
    "chardet",
    "h5py",
    "nibabel",
    "numpy.ma",
    "pandas",
    "pyarrow.pandas_compat",
    "pyarrow.parquet",
    "pyreadstat",
    "python_calamine",
    "scipy.io",
    "scipy.special",
)

# Otherwise each child would start a pool of BLAS threads that it never uses.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
for name in MODULES:
    import_module(name)
if os.environ.get("CROSSMODE_DASK_SCHEDULER") and find_spec("distributed"):
    import_module("crossmode.execution.cluster")
for package in PACKAGES:
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)
# pyarrow looks for pandas when it makes its first array.
import_module("pyarrow").array([])
import_module("crossmode.execution.threads").blas_libraries()
import_module("crossmode.analyses.jobs").library_versions()
# A collection in a child would touch, and so copy, every page of these objects.
gc.freeze()
