"""From polled messages to scored batches."""
