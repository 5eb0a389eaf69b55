"""The small files that a benchmark's tables are built from."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import ConfigDict, Field

from ..evaluation.summary import Row
from ..model.schema import Schema
from ..system.files import read_record, write_record

# Version 2 added `budget` and `shared`, and digests the config in another way.
FORMAT_VERSION = 2
_DECIMALS = 5


class CaseScores(Schema):
    """One structure of one case. Each further field is a score; a distance to an empty mask is infinite."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=True)
    __pydantic_extra__: dict[str, float] = Field(init=False)

    case: str
    structure: str
    empty_prediction: int

    @classmethod
    def of(cls, row: Row) -> Self:
        kept = {key: value for key, value in row.items() if key not in ("site", "protocol")}
        rounded = {key: round(value, _DECIMALS) for key, value in kept.items() if isinstance(value, float)}
        return cls.model_validate(kept | rounded)

    @property
    def scores(self) -> dict[str, float]:
        return self.__pydantic_extra__


class Conditions(Schema):
    """What a job was run with.

    Attributes:
        config: a digest of every setting that decides the weights.
        cases: a digest of the data.
        budget: how long it trained, such as "2000 steps". Version 1 has none.
        shared: a digest of the settings that the command gave to all of its variants. Version 1 has none.
    """

    method: str
    recipe: str | None
    config: str
    cases: str
    budget: str | None = None
    shared: str | None = None


class Record(Schema):
    """One finished job. It holds no image and no path.

    Attributes:
        scores: for each protocol, a row per case and structure.
    """

    variant: str
    site: str
    seed: int
    settings: Conditions
    scores: dict[str, Annotated[list[CaseScores], Field(min_length=1)]]

    def write(self, path: Path) -> None:
        write_record(path, self.model_dump(), indent=None, version=FORMAT_VERSION)


def record_file(folder: Path, job_name: str) -> Path:
    return folder / "records" / f"{job_name}.json"


def read_records(folder: Path) -> list[Record]:
    paths = sorted(folder.glob("records/*/*.json"))
    return [Record.read(read_record(path, newest=FORMAT_VERSION), path) for path in paths]
