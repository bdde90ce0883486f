"""The OpenAI-compatible API, in which each published team is a model."""
