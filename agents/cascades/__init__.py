"""The cascades stage: counts each tweet's retweets, forecasts them, and raises viral alerts."""
