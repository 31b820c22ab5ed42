"""What the stream as a whole is talking about."""
