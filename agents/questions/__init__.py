"""Questions that change nothing: about a draft, a reader, a topic or a story."""
