"""The chat page, on which anyone with an account talks to the published teams."""
