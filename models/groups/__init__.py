"""What tells accounts that act together from accounts that merely like the same things."""
