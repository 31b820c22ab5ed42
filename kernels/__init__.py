"""How code is compiled: the decorators, their cache, intrinsics, fast mathematics and hashing."""
