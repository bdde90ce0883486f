"""Teams: their drafts and versions, edits to them, imports, and the examples."""
