"""Django's PostgreSQL backend, with a pool that recovers quickly from a restart of the server."""
