"""Paths into a message: dots between the steps, and `|` between alternatives.

The step `*` is the first item or member that has the rest. A last dot asks for an object.
"""

from functools import lru_cache
from typing import Any

from stream_outliers.formats.placeholders import is_null, is_object

_ABSENT = object()


@lru_cache(maxsize=1024)
def steps_of(paths: str) -> list[list[str]]:
    return [path.split(".") for path in paths.split("|") if path]


def find(document: Any, paths: str) -> Any:
    """The first value that is neither null nor empty text, or None."""
    for steps in steps_of(paths):
        is_member = len(steps) == 1 and type(document) is dict
        value = document.get(steps[0]) if is_member else _follow(document, steps)
        if value is not _ABSENT and not is_null(value) and value != "":
            return value
    return None


def has(document: Any, paths: str) -> bool:
    """Whether anything is there, even null."""
    return any(_follow(document, steps) is not _ABSENT for steps in steps_of(paths))


def _follow(value: Any, steps: list[str]) -> Any:
    for at, step in enumerate(steps):
        has_names = is_object(value)
        if step == "*" and (has_names or isinstance(value, list)):
            found = (
                _follow(one, steps[at + 1 :]) for one in (value.values() if has_names else value)
            )
            return next((one for one in found if one is not _ABSENT), _ABSENT)
        if not has_names:
            return _ABSENT
        value = value.get(step, _ABSENT) if step else value
    return value
