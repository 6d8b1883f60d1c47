"""What judging any field of a group's members needs."""

from stream_outliers.arrays import Floats
from stream_outliers.jit import kernel
from stream_outliers.windows.judging.tables import Windows

FEWEST_MEMBERS, FEWEST_PRESENT = 5, 3
ODD = 4.0  # standard deviations
_MEMORY_SECONDS, _LEAST_MEMORY = 14 * 86_400.0, 512


@kernel
def _select(values: Floats, place: int) -> float:
    """The value that would be at this place if they were sorted. None before it is then larger."""
    left, right = 0, len(values) - 1
    while left < right:
        pivot, low, high = values[(left + right) // 2], left, right
        while low <= high:
            while values[low] < pivot:
                low += 1
            while values[high] > pivot:
                high -= 1
            if low <= high:
                values[low], values[high] = values[high], values[low]
                low, high = low + 1, high - 1
        left, right = low if high < place else left, high if place < low else right
    return values[place]


@kernel
def median(values: Floats) -> float:
    """It reorders them. numba's own would allocate."""
    upper = _select(values, len(values) // 2)
    half = len(values) // 2
    return upper if len(values) % 2 else (upper + _select(values[:half], half - 1)) / 2


@kernel
def fading(windows: Windows, row: int) -> float:
    """How much of a relation each window leaves."""
    return 1 - 1 / max(_MEMORY_SECONDS / windows.seconds[row], _LEAST_MEMORY)
