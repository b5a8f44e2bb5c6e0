"""What glibc's allocator does with freed memory."""

import ctypes
import sys


def reuse_freed_memory() -> None:
    """Has this process's allocator keep what is freed. By default each large array is fresh from the system, and on a
    virtual machine the page faults then take a third of a survey's time. It is for programs, not for a library."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None:
        trim_threshold, mmap_max, arena_max = -1, -4, -8  # glibc's malloc.h
        for parameter, value in ((trim_threshold, 1 << 30), (mmap_max, 0), (arena_max, 1)):
            mallopt(parameter, value)


def give_back_freed_memory() -> None:
    """Labelling leaves the heap in pieces too small for a large grid, which would otherwise come on top of them."""
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)
