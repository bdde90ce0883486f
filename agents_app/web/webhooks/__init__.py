"""The pages on which administrators manage webhooks and read their deliveries."""
