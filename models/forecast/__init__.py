"""How far a tweet will spread, and whether that counts as viral."""
