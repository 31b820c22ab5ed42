"""Metrics, HTTP API, dashboard, report and output files."""
