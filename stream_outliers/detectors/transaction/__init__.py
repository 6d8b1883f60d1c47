"""The transaction preset: unusual amounts, and bursts of activity."""
