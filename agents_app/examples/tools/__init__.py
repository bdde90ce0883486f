"""The examples' Python tools. They answer from sample data and reach nothing outside."""
