"""Memory and CPU of the transaction preset with a million cards and one category.

python -m benchmarks.cards
"""

import time

import numpy as np
import psutil

from stream_outliers.batch import Batch
from stream_outliers.config.stream import Stream
from stream_outliers.engine.engine import Engine


def million_cards(cards=1_000_000, events_each=5, size=10_000):
    engine = Engine(Stream(preset="transaction", topic="cards", categories=("country",)))
    rng, countries = np.random.default_rng(0), np.array(["DE", "FR", "NL", "PL"], object)
    engine.compile()
    before, spent, alerts = psutil.Process().memory_info().rss, 0.0, 0
    for first in range(0, cards * events_each, size):
        rows = np.arange(size)
        keys = [f"{4000_0000_0000_0000 + n}" for n in ((first + rows) % cards).tolist()]
        amounts = rng.lognormal(3, 0.5, (size, 1))
        times = 1.8e9 + (first + rows) / 10
        batch = Batch(("amount",), amounts, times, keys, rows, rows % 8, first + rows)
        batch.texts = {"country": countries[rows // 8 % 4]}
        began = time.process_time()
        alerts += len(engine.process(batch))
        spent += time.process_time() - began
    resident = psutil.Process().memory_info().rss
    print(
        f"{cards:,} cards of {events_each} events: {resident / 1e6:.0f} MB resident, "
        f"{(resident - before) / cards:.0f} bytes a card, "
        f"{1e6 * spent / (cards * events_each):.2f} µs an event, {alerts} alerts."
    )


if __name__ == "__main__":
    million_cards()
