"""The builder's forms. A DraftForm saves one field at a time, and the others are submitted as a whole."""
