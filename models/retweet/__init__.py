"""Who will retweet: V2S, and the blend that builds on it."""
