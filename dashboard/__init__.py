"""The Django project: settings, the ASGI application, access control and the `retinue` command."""

import ctypes
import gc
import platform

# Importing, migrating and reading a long log make many objects that all survive, and default collection takes
# a quarter to a half of their time. A log dropped from the cache is full of cycles, so full collections must
# stay about as frequent as they are by default. A young collection stops every request, for 60 ms or more
# if the first number is five times as large.
gc.set_threshold(10_000, 50, 1)

# Once glibc has freed a large block, it takes later ones of up to 32 MB from a heap of the thread's own,
# which seldom shrinks. A few uploads then leave hundreds of megabytes behind. With these settings a large
# block goes back to the system when it is freed, and the threads reuse each other's small ones.
if platform.libc_ver()[0] == "glibc":
    M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
    for option, value in {M_TRIM_THRESHOLD: 2**22, M_MMAP_THRESHOLD: 2**20, M_ARENA_MAX: 2}.items():
        ctypes.CDLL(None).mallopt(option, value)
