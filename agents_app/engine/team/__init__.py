"""The team file: its fields, checks, placeholders and schemas."""
