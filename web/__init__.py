"""The HTTP server, the JSON API, the dashboard and the report."""
