"""The panes of the session page. Each function that `rendering.PANES` lists gives one template's context."""
