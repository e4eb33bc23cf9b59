"""The published results: one file, from which the pages' tables and the charts are made."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

Result = dict[str, Any]  # a line of `--json`

FOLDER = "docs/figures"


@dataclass
class Results:
    hardware: dict[str, Any] = field(default_factory=dict)
    peers: dict[str, str] = field(default_factory=dict)  # their versions
    measured: dict[str, list[Result]] = field(default_factory=dict)  # by case or curve

    @classmethod
    def load(cls, root: Path) -> "Results":
        path = root / FOLDER / "results.json"
        return cls(**json.loads(path.read_text())) if path.exists() else cls()

    def save(self, root: Path) -> None:
        (root / FOLDER).mkdir(parents=True, exist_ok=True)
        draft = root / FOLDER / "results.json.new"
        draft.write_text(json.dumps(asdict(self), indent=1) + "\n")
        draft.replace(draft.with_suffix(""))

    def points(self, curve: str) -> list[Result]:
        return self.measured.get(curve, [])

    def cases(self) -> dict[str, Result]:
        return {name: lines[0] for name, lines in self.measured.items() if "case" in lines[0]}


def rounded(value: float, digits: int = 3) -> str:
    """No more digits than a repeat could bear out, and never an exponent."""
    short = float(f"{value:.{digits}g}")
    return f"{short:,.6f}".rstrip("0").rstrip(".")
