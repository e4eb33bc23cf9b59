"""The curves: each gives Muster's figures against one quantity that grows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from trial import Trial


@dataclass(frozen=True)
class Curve:
    x_name: str  # as a column's heading, such as "Tuples"
    xs: Sequence[int] | Sequence[str]
    measure: Callable[[Trial, Any], Mapping[str, float]]  # one point's figures, by name
    packages: tuple[str, ...] = ()  # Debian's
    unpacked: tuple[str, ...] = ()
    runs: int = 1  # of each point. A figure is the median of its runs
    headings: Mapping[str, str] = field(default_factory=dict)  # of the figures in its table
    charted: tuple[str, ...] = ()  # the figures that each get a panel in the chart of growth


CURVES: dict[str, Curve] = {}
