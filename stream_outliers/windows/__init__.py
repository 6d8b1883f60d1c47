"""Windows and peers: events from any number of partitions, judged in one place.

events ──> splitter ──> partial windows ──> merger ──> series ──> judging ──> engine
"""
