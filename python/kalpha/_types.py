"""The types of values that many keywords take."""

import os
from typing import Literal

Path = str | os.PathLike[str]
Quantity = float | str
"""Metres, radians or keV, or text with a unit."""
Size = int | str
"""Bytes, or text with a unit."""
AngleUnit = Literal["deg", "rad"]
