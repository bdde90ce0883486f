"""A team's Publish tab."""
