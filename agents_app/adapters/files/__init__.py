"""Reading and writing the files that users import and export: teams, ADK folders and recordings."""
