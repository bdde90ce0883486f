"""Sessions: the commands that users give, the stored log, and the stream that pages follow."""
