"""One module for each subcommand of `retinue`."""
