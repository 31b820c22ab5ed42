"""The connection to Kafka, and the form of events on its input topic."""
