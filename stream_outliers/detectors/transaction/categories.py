"""Categories: a value of a text field that is new for its key, and that few keys have had.

A value comes as a hash. Neither a key nor a partition stores any text, or grows with the number
of values, and where either mistakes one value for another it errs towards silence.
"""

from math import log2

import numpy as np

from stream_outliers.arrays import Record
from stream_outliers.jit import kernel

# A value has a place in three tables: the remainders of its hash by three primes.
_BITS = (239, 233, 229)
_COUNTERS = (4093, 4091, 4079)
_RANKS = 32

KNOWN_VALUES = np.dtype([("count", "u2"), ("bits", "u1", 30)])  # a Bloom filter
VALUE_POOL = np.dtype(
    [
        ("keys", "f8"),
        ("values", "f8"),  # the sum of the keys' counts
        ("events", "f8"),  # recent ones, but for each key's first
        ("novelties", "f8", _RANKS),  # those new for their key, by the log2 of the keys with them
        ("holders", "u4", (len(_COUNTERS), max(_COUNTERS) + 1)),  # a count-min sketch of keys
    ]
)

_POOL_MEMORY = 1 << 17
_UNSEEN = 0.1  # what has never happened counts as having happened this often
_LOG_ODDS_AT_LINE = np.log(5000)
_MOST_FROM_AMOUNT = 3.0  # log odds; a large amount supports a rare value, and cannot replace one
_RARE_SHARE = 0.02  # of keys


@kernel
def _is_known(known: Record, code: int) -> bool:
    found = True
    for prime in _BITS:
        found &= known.bits[code % prime // 8] >> code % prime % 8 & 1 == 1
    return found


@kernel
def holders(pool: Record, code: int) -> float:
    """How many keys have had a value, or a few more."""
    fewest = np.inf
    for table, prime in enumerate(_COUNTERS):
        fewest = min(fewest, pool.holders[table, code % prime])
    return fewest


@kernel
def _rank(keys: float) -> int:
    return int(log2(keys + 1))


@kernel
def category_score(known: Record, pool: Record, code: int, largeness: float) -> float:
    """1.0 is the line. `largeness` is the log odds that the event's amounts add."""
    if not (code and known.count and pool.events) or _is_known(known, code):
        return 0.0
    # How often has a key taken up a value about as rare, or rarer? One with many does so sooner.
    others = holders(pool, code)
    alike = pool.novelties[: _rank(others) + 2].sum() + _UNSEEN
    variety = known.count * pool.keys / pool.values  # a busy key counts once in the average
    log_odds = np.log(pool.events / (alike * variety)) + min(largeness, _MOST_FROM_AMOUNT)
    rarity = np.log(others / pool.keys) / np.log(_RARE_SHARE)
    return max(min(log_odds / _LOG_ODDS_AT_LINE, rarity), 0.0) ** 2


@kernel
def learn_category(known: Record, pool: Record, code: int) -> None:
    if not code:
        return
    pool.keys += known.count == 0
    pool.events += known.count > 0
    if not _is_known(known, code):
        others = holders(pool, code)
        pool.novelties[_rank(others)] += known.count > 0
        for table, prime in enumerate(_COUNTERS):
            pool.holders[table, code % prime] = max(pool.holders[table, code % prime], others + 1)
        for prime in _BITS:
            known.bits[code % prime // 8] |= 1 << code % prime % 8
        known.count += 1
        pool.values += 1
    if pool.events >= _POOL_MEMORY:
        pool.events /= 2
        for rank in range(_RANKS):
            pool.novelties[rank] /= 2
