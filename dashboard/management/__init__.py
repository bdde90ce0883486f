"""The subcommands of `retinue`, and the code that they share."""
