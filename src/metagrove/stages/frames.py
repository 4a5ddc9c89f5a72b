"""Tables between rules: Parquet keeps types, level order and full precision."""

from pathlib import Path

import pandas as pd


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    frame.to_parquet(path, index=False)


def read_frame(path: Path | str) -> pd.DataFrame:
    return pd.read_parquet(path, use_threads=False)
