"""Settings of one stream."""

from datetime import datetime, time
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import force_setattr

from stream_outliers.batch import MAX_SENSITIVITY
from stream_outliers.config.base import Seconds, Settings
from stream_outliers.config.detector import DetectorSettings
from stream_outliers.config.patterns import Patterns
from stream_outliers.config.reading import FieldSettings, Reading

JUDGING_RULES = ("type", "direction", "min", "max", "limit", "min_change")  # the rest read

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


class Mute(Settings, frozen=True, kw_only=True):
    """`[[stream.mute]]`: keys and times at which not to alert, or not to learn."""

    keys: Patterns = "*"
    fields: Patterns | None = None
    start: datetime | None = None
    end: datetime | None = None
    daily: tuple[time, time] | None = None
    days: tuple[Weekday, ...] | None = None
    alert: bool = False
    learn: bool = True
    comment: str = ""

    def __post_init__(self) -> None:
        if self.alert and self.learn:
            raise ValueError("this mute does nothing: set alert or learn to false")
        if self.fields is not None and (self.alert or not self.fields):
            raise ValueError("a mute with fields names at least one, and cannot have alert = true")
        if self.daily and (self.daily[0] == self.daily[1] or any(t.tzinfo for t in self.daily)):
            raise ValueError("daily takes two different times of day, without a zone")
        comparable = self.start and self.end and bool(self.start.tzinfo) == bool(self.end.tzinfo)
        if comparable and self.end <= self.start:  # type: ignore[operator]
            raise ValueError("end must come after start")


class Stream(Reading, frozen=True, kw_only=True):
    """`[[stream]]`: one topic or file, and how it is watched."""

    name: str = ""  # the topic or the file, if left out
    topic: str = ""
    preset: Literal["sensor", "transaction"] = "sensor"
    sensitivity: Annotated[float, Meta(gt=0, le=MAX_SENSITIVITY)] = 1.0
    new_baseline: bool = True
    silence: bool = True
    min_silence: Seconds = 30.0
    expire_after: Seconds | None = None
    export_keys: Annotated[tuple[str, ...], Meta(max_length=200)] = ()
    detector: tuple[DetectorSettings, ...] = (DetectorSettings(),)
    mute: tuple[Mute, ...] = ()

    def __post_init__(self) -> None:
        Reading.__post_init__(self)
        force_setattr(self, "name", self.name or self.topic)
        labels = [detector.label for detector in self.detector]
        if repeated := {label for label in labels if labels.count(label) > 1}:
            raise ValueError(f"two detectors are called '{min(repeated)}': give each a name")
        if self.preset == "transaction" and self.detector != (DetectorSettings(),):
            raise ValueError("the transaction preset has its own detector, which takes no options")
        if self.categories and self.preset != "transaction":
            raise ValueError(
                "categories need the transaction preset; to copy text into alerts, use context"
            )
        self._check_rules_apply()
        if self.is_windowed:
            self._check_windows()

    @property
    def reports_silence(self) -> bool:
        """Windows tell of a silence by their count."""
        return self.silence and self.preset == "sensor" and not self.every

    @property
    def has_default_detector(self) -> bool:
        return all(each == DetectorSettings(name=each.name) for each in self.detector)

    def _check_windows(self) -> None:
        if self.preset == "transaction":
            raise ValueError(
                "the transaction preset judges single events, and every and peers judge windows: "
                "leave the preset out, or give each a [[stream]] of its own"
            )
        if angles := [name for name, rule in self.field.items() if rule.type == "angle"]:
            raise ValueError(f"'{angles[0]}' is an angle, which has no mean over a window")

    def _check_rules_apply(self) -> None:
        watched = {name.casefold() for name in (*(self.fields or self.field), *self.tallies)}
        for name, rule in self.field.items():
            for setting in JUDGING_RULES if name.casefold() not in watched else ():
                if getattr(rule, setting) != getattr(FieldSettings(), setting):
                    raise ValueError(
                        f"'{setting}' is set for the field '{name}', which is not among the fields"
                    )
