"""Bytes to a Batch, or to a rejection with its reason. The ways in: messages, files, objects."""
