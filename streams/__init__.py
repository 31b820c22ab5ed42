"""Events, file formats, live sources and the Kafka producer."""
