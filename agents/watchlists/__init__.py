"""The watchlists stage: counts what each saved search matches, and spends its hourly budget of notifications."""
