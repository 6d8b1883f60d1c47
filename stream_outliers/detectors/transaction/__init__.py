"""The transaction preset: unusual amounts, bursts of activity, spend and rare categories."""
