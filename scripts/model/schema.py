"""The base of what is read from a file that people type or edit."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError

from ..errors import InputError, nearest
from ..system.config_files import is_syntax, leaves


def _refuse_config_syntax(arguments: dict[str, JsonValue]) -> dict[str, JsonValue]:
    # Arguments are also written into the configs for MONAI's tools, which would evaluate these.
    for name, value in leaves(arguments):
        if is_syntax(value) or name.endswith("_target_"):
            raise InputError(f"The argument {name} is {value!r}; it must be a literal value.")
    return arguments


LiteralArguments = Annotated[dict[str, JsonValue], AfterValidator(_refuse_config_syntax)]
Share = Annotated[float, Field(ge=0, le=1)]


class Schema(BaseModel):
    """Typed fields that cannot change. An unknown field is an error, so a misspelling never passes for a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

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
