"""What turns a format's bytes into a document, or many messages into typed ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stream_outliers.arrays import Ints
from stream_outliers.formats.placeholders import Answer, Member, Placeholder

Decoder = Callable[[bytes], Any]
Sifted = tuple[list[Any], Ints]  # what became of the items that fit, and the indexes of the others

_MOST_MISFITS = 256


def fit(items: Sequence[Any], *steps: Callable[[Any], Any]) -> Sifted:
    """Takes each item through the steps. If most are refused, the rest are spared."""
    fitting: list[Any] = []
    misfits: list[int] = []
    remaining = iter(items)
    for step in steps:
        remaining = map(step, remaining)
    while len(misfits) < _MOST_MISFITS + 4 * len(fitting):
        try:
            fitting.extend(remaining)
            break
        except Exception:  # decoders raise many kinds, and the general way will name the cause
            misfits.append(len(fitting) + len(misfits))
    spared = np.arange(len(fitting) + len(misfits), len(items))
    return fitting, np.append(np.array(misfits, np.int64), spared)


class Layout(NamedTuple):
    """Makes typed messages of payloads, and a document of placeholders that stands for them."""

    sift: Callable[[Sequence[bytes]], Sifted]
    stand_in: Callable[[Answer], Any]
    fewest: int = 0  # fewer payloads are read sooner in another way


@dataclass(frozen=True)
class Steps:
    """A decoder whose second step can be run on a placeholder, so for many messages at once."""

    parse: Decoder
    read: Callable[[Any], Any]

    def __call__(self, data: bytes) -> Any:
        return self.read(self.parse(data))

    def stand_in(self, answer: Answer) -> Any:
        return self.read(Placeholder(Member(""), answer))


class Format(NamedTuple):
    """The ways to read the payloads that are like one, the quickest first. JSON text has none."""

    layout: Layout | None = None  # of them all
    layout_like: Callable[[bytes], Layout | None] | None = None  # of those just like a sample
    decode: Decoder | None = None  # refuses, or makes None of, a payload of another format
