"""Settings of one detector."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from stream_outliers.config.base import Name, Settings

ThresholdRule = Literal["sd", "mad", "iqr"]
DetectorType = Literal["auto", "sd", "mad", "iqr", "knn", "lof", "dbscan", "river"]

DEFAULT_WINDOW = 1024
DEFAULT_K = 10
MAX_NEIGHBOUR_WINDOW = 65_536
MAX_LINKS = 1 << 22  # window times k, for the detectors that keep every point's neighbours

_LINE = {"window", "passes", "multiplier", "textbook"}
_APPLIES = {
    "auto": {"baseline"},
    "sd": _LINE,
    "mad": _LINE,
    "iqr": _LINE,
    "knn": _LINE | {"k", "threshold"},
    "lof": _LINE | {"k", "threshold"},
    "dbscan": {"window", "k", "eps", "textbook"},
    "river": _LINE | {"threshold", "model", "params"},
}


class DetectorSettings(Settings, frozen=True, kw_only=True):
    """`[[stream.detector]]`. An option that is left out takes the detector's own default."""

    type: DetectorType = "auto"
    name: Name | None = None
    window: Annotated[int, Meta(ge=2, le=1_048_576)] | None = None
    k: Annotated[int, Meta(ge=1, le=1024)] | None = None
    threshold: ThresholdRule | None = None
    passes: Annotated[int, Meta(ge=1, le=1000)] | None = None
    multiplier: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    textbook: bool | None = None
    eps: Annotated[float, Meta(gt=0)] | None = None
    baseline: Annotated[int, Meta(ge=64, le=65_536)] | None = None
    model: Name | None = None
    params: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        for option in self.__struct_fields__[2:]:
            if getattr(self, option) is not None and option not in _APPLIES[self.type]:
                users = ", ".join(name for name, known in _APPLIES.items() if option in known)
                raise ValueError(
                    f"'{option}' does not apply to the {self.type} detector, only to {users}"
                )
        if self.type in ("knn", "lof", "dbscan"):
            self._check_neighbours()
        elif self.size < 4:
            raise ValueError(f"the window of {self.type} is at least 4")
        if self.type == "river" and not self.model:
            raise ValueError('the river detector needs a model, such as model = "HalfSpaceTrees"')

    def _check_neighbours(self) -> None:
        if self.size > MAX_NEIGHBOUR_WINDOW:
            raise ValueError(f"the window of {self.type} is at most {MAX_NEIGHBOUR_WINDOW:,}")
        if self.k is None:
            return
        if self.k >= self.size:
            raise ValueError(f"k ({self.k}) must be less than the window ({self.size})")
        if self.type == "dbscan" and self.k < 2:
            raise ValueError("k is dbscan's MinPts, which counts the point itself: give 2 or more")
        if self.type != "knn" and self.k * self.size > MAX_LINKS:
            raise ValueError(f"for {self.type}, k times the window is at most {MAX_LINKS:,}")

    @property
    def size(self) -> int:
        """How many events the window holds."""
        return self.window or DEFAULT_WINDOW

    def neighbours(self, width: int) -> int:
        """How many neighbours a score rests on. dbscan's MinPts also counts the point itself."""
        if self.type == "dbscan":
            return self.k - 1 if self.k else min(max(width, 4), self.size - 1)
        return self.k or min(DEFAULT_K, self.size - 1)

    @property
    def label(self) -> str:
        """The alert's `detector`."""
        return self.name or self.model or self.type
