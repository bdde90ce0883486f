"""Each published team as an A2A agent. All but `views` import the SDK, so they are loaded on first use."""
