"""Decoded messages of any shape to flat records."""
