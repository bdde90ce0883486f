"""Forms and fields that more than one page uses."""

from agents_app.web.widgets.arguments import ArgumentsForm
from agents_app.web.widgets.pairs import PairRowsField
from agents_app.web.widgets.schema import JsonField, SchemaEditor, SchemaField

__all__ = ["ArgumentsForm", "JsonField", "PairRowsField", "SchemaEditor", "SchemaField"]
