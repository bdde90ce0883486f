"""Accounts: who the user is, how they sign in, and what they may do."""
