"""The pages that look across sessions: the list, the inbox and comparison."""
