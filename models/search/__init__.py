"""The query language, and how tweets are matched with it. Searches and watchlists share it."""
