import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "ts": pd.date_range("2026-01-05", periods=1500, freq="min"),
            "pump": random.choice(["a", "b", "c"], 1500),
            "bar": random.normal(2, 0.1, 1500).round(3),
            "celsius": random.normal(60, 1, 1500).round(2),
        }
    )
    frame.loc[700, "bar"], frame.loc[1200, "celsius"], frame.loc[900, "bar"] = 9.0, 20.0, np.nan
    return frame
