"""Looking back at a session: how it stood at an event, what each model was sent, and who saw a text."""
