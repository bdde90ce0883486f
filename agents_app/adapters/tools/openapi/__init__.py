"""Reading an OpenAPI 3.0 or 3.1 file into HTTP tools. Nothing is fetched from the network."""
