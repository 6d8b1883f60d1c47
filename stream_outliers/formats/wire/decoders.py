"""What turns a format's bytes into a document."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Decoder = Callable[[bytes], Any]


@dataclass(frozen=True)
class Steps:
    """A decoder whose second step can be run on a placeholder, so for many messages at once."""

    parse: Decoder
    read: Callable[[Any], Any]

    def __call__(self, data: bytes) -> Any:
        return self.read(self.parse(data))
