"""From a tweet's text to its terms, its topics and its surprise."""
