"""Settings that make NumPy several times faster on the oracle. They must come before its import."""

import ctypes
import os
import platform

# BLAS threads would spin between the many small dot products, and starve the engine.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Large temporaries are reused, where they would be returned to the kernel and faulted in again.
if platform.libc_ver()[0] == "glibc":
    M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, -1)
    ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
