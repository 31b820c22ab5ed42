"""The `wowcast` commands."""
