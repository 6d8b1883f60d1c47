"""The `compile` command."""

import logging
from typing import Final

import click

log = logging.getLogger(__name__)

_COMPILED_DETECTORS: Final = ("auto", "sd", "mad", "iqr", "knn", "lof", "dbscan")


@click.command("compile")
@click.argument("config", required=False)
def compile_kernels(config: str | None) -> None:
    """Compile the detectors now, so that the first start is quick.

    It covers the streams of CONFIG, or else every detector.
    """
    from stream_outliers.config.detector import DetectorSettings
    from stream_outliers.config.load import load_config
    from stream_outliers.config.stream import Stream
    from stream_outliers.engine.engine import Engine
    from stream_outliers.windows.local import compile_windows

    if config:
        streams = list(load_config(config).stream)
    else:
        streams = [Stream(detector=(DetectorSettings(type=name),)) for name in _COMPILED_DETECTORS]
        streams += [
            Stream(preset="transaction"),
            Stream(every=60),
            Stream(peers="all"),
            Stream(detector=(DetectorSettings(baseline=400),)),
        ]
    for stream in streams:
        Engine(stream).compile()
        if stream.is_windowed:
            compile_windows(stream)
    log.info("the kernels are compiled")
