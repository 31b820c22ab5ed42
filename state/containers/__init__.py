"""Data structures that kernels can use: a hash table, an allocator, strings and timers."""
