"""Sending notifications to their destinations: what waits, how it is worded, and the thread that retries."""
