"""The builder's forms. Those of the draft save one field at a time."""
