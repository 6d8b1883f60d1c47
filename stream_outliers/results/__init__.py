"""What scoring came to, for `scan` and the Python interface alike."""
