"""The stories stage: gives each tweet its story as it arrives, and alerts to stories that are taking off."""
