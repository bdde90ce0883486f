"""The ASGI application: rate and size limits, then the origin check, then Django or Channels."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
django.setup(set_prefix=False)

# These import models, so they must follow Django's set-up.
from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402

from agents_app.web.sockets import urlpatterns as sockets  # noqa: E402
from dashboard.access.origins import OriginValidator  # noqa: E402
from dashboard.access.sockets import with_role_checks  # noqa: E402
from dashboard.handler import Handler  # noqa: E402
from dashboard.limits import RateLimiter, RequestLimits  # noqa: E402
from dashboard.worker import lifespan  # noqa: E402

rate_limiter = RateLimiter()
application = ProtocolTypeRouter(
    {
        "http": RequestLimits(OriginValidator(Handler()), rate_limiter),
        "websocket": RequestLimits(OriginValidator(URLRouter(with_role_checks(sockets))), rate_limiter),
        "lifespan": lifespan,
    }
)
