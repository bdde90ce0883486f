"""Language models, through LiteLLM. Importing this package does not import LiteLLM: see `library`."""
