"""Settings of the C runtime, for processes that are ours alone."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def tune_runtime() -> None:
    """OpenMP reads its setting as torch is imported; ranks inherit it."""
    # Idle OpenMP threads spin for long by default, which slows a run tenfold when anything else needs a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    # glibc hands large freed blocks back to the kernel, so every step would page its temporaries in anew.
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)  # the largest that glibc accepts
        mallopt(M_TRIM_THRESHOLD, 512 * 2**20)
