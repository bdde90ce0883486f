"""Form fields that more than one page uses."""

from agents_app.web.widgets.schema import JsonField, SchemaEditor, SchemaField

__all__ = ["JsonField", "SchemaEditor", "SchemaField"]
