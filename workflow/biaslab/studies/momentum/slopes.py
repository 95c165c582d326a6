"""The measured cost of a smaller start."""

import numpy as np
import pandas as pd


def steps_per_decade(runs: pd.DataFrame) -> float:
    """From the two ends of one method's sweep for one seed."""
    ordered = runs.sort_values("scale")
    first, last = ordered.iloc[0], ordered.iloc[-1]
    decades = np.log10(last["scale"] / first["scale"])
    return float((first["escape_step"] - last["escape_step"]) / decades) if decades else np.nan
