"""What pages, the API and the command line all call: the log, leases, the runner and commands."""
