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
from dashboard.access.gate import Gate  # noqa: E402
from dashboard.access.sockets import guarded  # noqa: E402
from dashboard.intake import Intake, Rate  # noqa: E402
from dashboard.lifespan import lifespan  # noqa: E402

rate = Rate()
application = ProtocolTypeRouter(
    {
        "http": Intake(Gate(pages), rate),
        "websocket": Intake(Gate(URLRouter(guarded(sockets))), rate),
        "lifespan": lifespan,
    }
)
