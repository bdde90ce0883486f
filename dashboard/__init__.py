"""The Django project: settings, the ASGI application, access control and the `retinue` command."""

import gc

# Importing, migrating and reading a long log make many objects that all survive, and default collection takes
# a quarter to a half of their time. A log dropped from the cache is full of cycles, so full collections must
# stay about as frequent as they are by default.
gc.set_threshold(50_000, 10, 1)
