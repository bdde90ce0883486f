"""Remote agents. `managed` and `a2a` each speak one protocol, and `exchange` runs a job over either."""
