"""Clocks, time zones, silence and mutes."""
