"""The base classes of all settings, and the validated types of their fields."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, PlainValidator
from pydantic_core import to_jsonable_python

from rlrun.settings.schedules import Schedule

_COUNT = re.compile(r"([-+]?\d[\d_]*\.?\d*(?:e[-+]?\d{1,2})?)([kmg]?)", re.IGNORECASE)
_SUFFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_SCALARS = (str, int, float, bool, bytes, type(None))


def parse_count(written: Any) -> int:
    """Read 1e6, 1_000_000, 1M or 1000k as the same whole number."""
    if match := _COUNT.fullmatch(str(written).strip()):
        number = Decimal(match[1].replace("_", "")) * _SUFFIXES[match[2].lower()]
        if number == int(number):
            return int(number)
    raise ValueError("must be a whole number, such as 1000, 1e6, 1_000_000, 50k or 1M")


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _at_most_one(schedule: Schedule) -> Schedule:
    if schedule.peak > 1:
        raise ValueError("must stay between 0 and 1")
    return schedule


# A whole number of at least 0.
Count = Annotated[int, BeforeValidator(parse_count), Field(ge=0, lt=2**63)]
# A whole number of at least 1.
PositiveCount = Annotated[int, BeforeValidator(parse_count), Field(ge=1, lt=2**63)]
Number = Annotated[float, BeforeValidator(_not_a_flag), Field(allow_inf_nan=False)]
# A finite number above 0.
Positive = Annotated[Number, Field(gt=0)]
# A finite number of at least 0.
NonNegative = Annotated[Number, Field(ge=0)]
# A number from 0 to 1.
Fraction = Annotated[Number, Field(ge=0, le=1)]
Decay = Annotated[Number, Field(ge=0, lt=1)]
# A number, or a schedule such as `linear:3e-4:0`. In an algorithm's loss it stands for its current value.
Scheduled = Annotated[Schedule, PlainValidator(Schedule.parse), PlainSerializer(Schedule.written)]
ScheduledFraction = Annotated[Scheduled, AfterValidator(_at_most_one)]


def plain_value(value: Any) -> Any:
    """A value in the types that YAML holds. JSON's would not do: they lack inf and nan, and every key is a string."""
    if isinstance(value, BaseModel):
        return plain_value(value.model_dump(by_alias=True))
    if isinstance(value, Schedule):
        return value.written()
    if isinstance(value, Mapping):
        return {_plain_key(key): plain_value(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain_value(inner) for inner in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain_value, value), key=repr)
    return value if type(value) in _SCALARS else to_jsonable_python(value)


def _plain_key(key: Any) -> Any:
    return key if type(key) in _SCALARS else next(iter(to_jsonable_python({key: None})))


class Settings(BaseModel):
    """An immutable, validated section of the config. It is a Pydantic model that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    def __setstate__(self, state: dict[Any, Any]) -> None:
        self.model_rebuild()  # A new process has not built the class, and Pydantic may not do so before it serialises.
        super().__setstate__(state)

    def plain(self) -> dict[str, Any]:
        """These settings as they are written in YAML."""
        return plain_value(self.model_dump(by_alias=True))

    def with_auto_filled(self, values: dict[str, Any]) -> Self:
        """A copy with these values for those of their keys that say `auto`."""
        return self.model_copy(update={key: value for key, value in values.items() if getattr(self, key) == "auto"})

    def replacing(self, key: str, value: Any) -> Self:
        """A copy with another value at a dotted key. The value is not checked."""
        name, _, rest = key.partition(".")
        return self.model_copy(update={name: getattr(self, name).replacing(rest, value) if rest else value})


class Part(Settings):
    """The settings of one config group, such as `algo`. `name` is the chosen option."""

    name: str

    # Fields that hold overrides of the other fields for one network, such as `optimizer.critic.lr`.
    roles: ClassVar[tuple[str, ...]] = ()

    @property
    def registered_name(self) -> str:
        """The option that supplies the class and the keys: `name`, or the one that a user's option `extends`."""
        return str((self.model_extra or {}).get("extends") or self.name)

    def for_role(self, role: str | None) -> Self:
        """These settings with the overrides of `role` applied."""
        if role not in self.roles or not (overrides := getattr(self, role)):
            return self
        return self.model_validate(self.plain() | overrides | {role: {} for role in self.roles})


class ReplaceablePart(Part):
    """The settings of a group whose class the user can replace through `_target_`, and give keys of its own."""

    # Unknown keys are refused while the config is put together, where a `+key` can be told from a typo.
    model_config = ConfigDict(extra="allow")

    target: str | None = Field(alias="_target_")
