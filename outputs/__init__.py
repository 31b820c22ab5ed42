"""What goes out: result files and Prometheus metrics."""
