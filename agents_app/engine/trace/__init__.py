"""Looking back at a session: its span tree, what each model was sent, and which agents saw a text."""
