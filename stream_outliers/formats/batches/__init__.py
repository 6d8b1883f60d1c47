"""Named columns to batches."""
