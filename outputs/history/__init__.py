"""The history: Parquet files of all that happened, and the queries over them. docs/search.md describes both."""
