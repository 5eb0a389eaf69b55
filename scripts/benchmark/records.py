"""The small files that a benchmark's tables are built from."""

from dataclasses import dataclass
from pathlib import Path

from ..evaluation.summary import Row
from ..system.config_files import Config
from ..system.files import read_record, write_record


@dataclass(frozen=True)
class Record:
    """One finished job. It holds no image and no path.

    Attributes:
        settings: what was asked for, with a digest of the config that this resolved to.
        scores: for each protocol, a row per case and structure.
    """

    variant: str
    site: str
    seed: int
    settings: Config
    scores: dict[str, list[Row]]

    @classmethod
    def read(cls, path: Path) -> "Record":
        return cls(**read_record(path))

    def write(self, path: Path) -> None:
        scores = {protocol: [_brief(row) for row in rows] for protocol, rows in self.scores.items()}
        write_record(path, {**vars(self), "scores": scores}, indent=None)


def _brief(row: Row) -> Row:
    kept = {key: value for key, value in row.items() if key not in ("site", "protocol")}
    return {key: round(value, 5) if isinstance(value, float) else value for key, value in kept.items()}


def record_file(folder: Path, job_name: str) -> Path:
    return folder / "records" / f"{job_name}.json"


def read_records(folder: Path) -> list[Record]:
    return [Record.read(path) for path in sorted(folder.glob("records/*/*.json"))]
