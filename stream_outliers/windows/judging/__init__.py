"""Judging counts, shares and peers, each with the number of events that it rests on.

`alone.py` and `peers.py` say what a window should hold, `evidence.py` how surprising it is that it
does not, and `faults.py` when that is a fault and when the fault is over. `outages.py` makes
one fault of counts that drop together.
"""
