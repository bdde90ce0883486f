import gc
import os

from django.core.asgi import get_asgi_application

# Reading a long log makes objects that all live on. By default, collecting takes a quarter of that time.
# A log that a cache has dropped is full of cycles, so full collections must not become as rare in turn.
gc.set_threshold(50_000, 10, 1)

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
pages = get_asgi_application()

# These import models, so they must follow Django's set-up.
from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402

from agents_app.web.sockets import urlpatterns as sockets  # noqa: E402
from dashboard.access.origins import OriginValidator  # noqa: E402
from dashboard.access.sockets import with_role_checks  # noqa: E402
from dashboard.limits import RateLimiter, RequestLimits  # noqa: E402
from dashboard.worker import lifespan  # noqa: E402

rate = RateLimiter()
application = ProtocolTypeRouter(
    {
        "http": RequestLimits(OriginValidator(pages), rate),
        "websocket": RequestLimits(OriginValidator(URLRouter(with_role_checks(sockets))), rate),
        "lifespan": lifespan,
    }
)
