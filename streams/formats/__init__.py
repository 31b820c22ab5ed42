"""Archive formats, recognised by content."""
