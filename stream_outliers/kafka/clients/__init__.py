"""Talking to brokers: one interface, on either of two libraries."""
