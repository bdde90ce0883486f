"""A session's files: how events refer to them, who sees which, and what a model is sent of them."""
