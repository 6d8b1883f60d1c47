"""Bytes to decoded messages."""
