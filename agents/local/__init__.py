"""Running the stages in one process."""
