"""The moments stage: finds and names what surprises the stream as a whole."""
