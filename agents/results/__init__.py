"""The results stage: gathers the other stages' outputs into rows, alerts and counts, and their state into snapshots."""
