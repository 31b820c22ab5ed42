"""What the stages remember, as plain arrays, and its life in RocksDB."""
