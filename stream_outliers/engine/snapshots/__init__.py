"""State as bytes that describe themselves, and reading those of earlier releases."""
