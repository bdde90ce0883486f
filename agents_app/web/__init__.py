"""The pages: a package for each group of them, and what they share."""
