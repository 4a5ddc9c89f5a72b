"""The workflow's stages, which read files, call the statistics and write files; and their order."""

import atexit
import gc
import os

# Before numpy loads. Our own threads use the cores that a job was given, and a threaded BLAS
# would also order its sums by their number.
for _library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM"):
    os.environ[f"{_library}_THREADS"] = "1"

# Collecting pandas' and numba's objects on the way out would cost each job 0.2 s.
atexit.register(gc.freeze)
