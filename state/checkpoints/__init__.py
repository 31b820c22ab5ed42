"""Saving state and restoring it, in this version and in later ones."""
