"""From a batch to runs of events, and from those to verdicts."""
