"""The groups stage: finds accounts that act together, and marks what they and automated clients spread."""
