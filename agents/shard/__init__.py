"""The shard stage: delivers tweets to readers, scores each delivery, and learns from retweets."""
