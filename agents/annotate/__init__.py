"""The annotate stage: drops repeats, keeps the clock, and analyses each tweet's text."""
