"""Custom model fields. Released migrations import this module, so it must not move."""

import json
from typing import Any

from django.db import models

from agents_app.engine.text import to_json


class JSONTextField(models.Field[Any, Any]):
    """JSON kept as text. PostgreSQL's jsonb reorders keys, and their order matters in a schema."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *args: Any) -> Any:
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None and self.null else to_json(value)
