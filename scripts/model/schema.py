"""The base of what is read from a file that people type or edit."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ..errors import InputError, nearest


class Schema(BaseModel):
    """Typed fields that cannot change. An unknown field is an error, so a misspelling never passes for a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def read(cls, content: object, source: object) -> Self:
        """Check `content`; an error names `source` and each field that is wrong."""
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            problems = dict.fromkeys(cls._describe(problem) for problem in error.errors())
            raise InputError(f"{source}: {' '.join(problems)}") from None

    def changed(self, **fields: Any) -> Self:
        """A copy with other values, which are checked too."""
        return self.read({**{name: getattr(self, name) for name in type(self).model_fields}, **fields}, "The options")

    @classmethod
    def _describe(cls, problem: Mapping[str, Any]) -> str:
        place = ".".join(map(str, problem["loc"]))
        if problem["type"] == "value_error":
            return str(problem["ctx"]["error"])
        if problem["type"] == "extra_forbidden":
            return f"There is no key '{place}'.{nearest(place, cls.model_fields)}"
        if problem["type"] == "missing":
            return f"'{place}' is missing."
        return f"{place or 'It'} is {problem['input']!r}; {problem['msg'].replace('Input should', 'it must')}."
