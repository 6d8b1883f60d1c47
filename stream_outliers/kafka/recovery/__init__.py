"""Saving a partition's place and state, and resuming from them."""
