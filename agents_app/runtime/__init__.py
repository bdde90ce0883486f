"""The services that pages, the API and the command line share. They join the engine to the database."""
