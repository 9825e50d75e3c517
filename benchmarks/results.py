"""What a run measured, and its JSON form."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

from benchmarks.libraries import PEERS
from benchmarks.rows import ROWS


@dataclass
class Measurement:
    """One library on one row. It is empty if the library has no way to do the work."""

    times: dict[str, float] = field(default_factory=dict)
    """The median milliseconds of each idiom that gave a right result."""
    failures: dict[str, str] = field(default_factory=dict)
    """What went wrong with each of the others."""

    @property
    def best(self) -> float | None:
        return min(self.times.values(), default=None)


@dataclass
class Results:
    command: str
    hardware: str
    python: str
    versions: dict[str, str | None] = field(default_factory=dict)
    """Of each library that was asked for; None if it is not installed."""
    rows: dict[str, dict[str, Measurement]] = field(default_factory=dict)
    """By row name, then by library."""

    def time(self, row: str, library: str) -> float | None:
        return self.rows[row].get(library, Measurement()).best

    def fastest_peer(self, row: str) -> tuple[float, str] | None:
        times = [(time, peer) for peer in PEERS if (time := self.time(row, peer)) is not None]
        return min(times, default=None)

    def speed_up(self, row: str) -> float | None:
        against = ROWS[row].against or (self.fastest_peer(row) or (0, ""))[1]
        ours, theirs = self.time(row, "sdops"), self.time(row, against)
        return None if ours is None or theirs is None else theirs / ours

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        fields = json.loads(text)
        fields["rows"] = {
            row: {library: Measurement(**entry) for library, entry in libraries.items()}
            for row, libraries in fields["rows"].items()
        }
        return cls(**fields)
