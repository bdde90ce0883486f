"""Calling language models through LiteLLM, which `library` imports only when it is first needed."""
