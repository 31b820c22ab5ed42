"""The stages of the pipeline, and the two ways to run them: in process and on Kafka."""
