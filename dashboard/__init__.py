"""The Django project: settings, the ASGI application, access control and the `retinue` command."""
