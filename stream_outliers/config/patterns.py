"""Patterns of keys and fields, with `*`, `?` and `[…]`."""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import lru_cache

from stream_outliers.config.base import Name

Patterns = Name | tuple[Name, ...]


def matcher(patterns: Patterns, ignore_case: bool = False) -> Callable[[str | None], bool]:
    """Whether any of the patterns matches a name. It remembers its answers."""
    several = [patterns] if isinstance(patterns, str) else patterns
    flags = re.IGNORECASE if ignore_case else 0
    expression = re.compile("|".join(map(translate, several)) or "(?!)", flags)
    return lru_cache(1 << 17)(lambda name: expression.match(name or "") is not None)
