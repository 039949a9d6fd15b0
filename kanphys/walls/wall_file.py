"""A layered wall as its file states it, in SI units: TOML with one table, `[wall]`."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from kanphys.errors import InputError, first_problem
from kanphys.options import refuse_unknown
from kanphys.pde.problem_file import Guess

MAX_LAYERS = 200

Property = Annotated[float, Field(strict=True)] | Guess

# The ranges hold every building material with room to spare, and catch millimetres, kJ and g/cm³ where they can.
RANGES = {
    "thickness": (1e-7, 5.0, "m"),
    "conductivity": (1e-4, 1e4, "W/(m*K)"),
    "density": (0.0, 3e4, "kg/m^3"),
    "specific_heat": (20.0, 1e6, "J/(kg*K)"),
    "resistance": (0.0, 1e3, "m^2*K/W"),
    "r_outside": (0.0, 2.0, "m^2*K/W"),
    "r_inside": (0.0, 2.0, "m^2*K/W"),
}
_OF_A_SOLID = ("thickness", "conductivity", "density", "specific_heat")


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator(*RANGES, mode="wrap", check_fields=False)
    @classmethod
    def _in_range(cls, given: Any, read: Any, info: Any) -> float | Guess | None:
        low, high, unit = RANGES[info.field_name]
        try:
            value: float | Guess | None = read(given)
        except ValueError:
            raise ValueError(f"write a number in {unit}, or {{ guess = NUMBER }} to have it estimated") from None
        number = value.guess if isinstance(value, Guess) else value
        if number is not None and not low <= number <= high:
            raise ValueError(f"{number:g} is not between {low:g} and {high:g}. Give it in {unit}")
        if isinstance(value, Guess) and number == 0:
            raise ValueError("a guess must be above 0")
        return value

    def properties(self) -> dict[str, float | Guess]:
        """The physical properties that are given, by key."""
        return {key: value for key, value in self if key in RANGES and value is not None}


class LayerSpec(_Part):
    """A solid, or a layer that stores no heat. That has a `resistance`, and a `thickness` only to count depths."""

    name: str = Field("", max_length=200)
    thickness: Property | None = None
    conductivity: Property | None = None
    density: Property | None = None
    specific_heat: Property | None = None
    resistance: Property | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        given = self.properties()
        if "resistance" in given and given.keys() - {"resistance", "thickness"}:
            raise ValueError("give either a resistance, or a conductivity, density and specific_heat")
        if "resistance" not in given and (missing := [key for key in _OF_A_SOLID if key not in given]):
            raise ValueError(f"add its {', '.join(missing)}, or give only a resistance if it stores no heat")
        return self


class WallSpec(_Part):
    """The `layers` from outside to inside. The surface resistances default to those of ISO 6946 for a wall."""

    r_outside: Property = 0.04
    r_inside: Property = 0.13
    layers: tuple[LayerSpec, ...] = Field(min_length=1, max_length=MAX_LAYERS)

    @model_validator(mode="after")
    def _resists(self) -> Self:
        resistances = [self.r_outside, self.r_inside, *(layer.resistance for layer in self.layers)]
        if all(isinstance(value, float) and value < 1e-9 for value in resistances):
            raise ValueError("the wall has no resistance at all. Give a layer or a surface one")
        return self

    def tilted(self, tilt: float) -> Self:
        """At a `tilt` [degrees] from a flat roof. Unless given, `r_inside` is that of ISO 6946 for heat that leaves."""
        if "r_inside" in self.model_fields_set or 60 <= tilt <= 120:
            return self
        return self.model_copy(update={"r_inside": 0.10 if tilt < 60 else 0.17})

    def names(self) -> list[str]:
        """A distinct name for each layer: its own, with its number if it has none or shares it."""
        given = [layer.name for layer in self.layers]
        if all(given) and len(set(given)) == len(given):
            return given
        numbered = [f"{name or 'layer'}_{number}" for number, name in enumerate(given, 1)]
        mixed = [name if name and given.count(name) == 1 else new for name, new in zip(given, numbered, strict=True)]
        return mixed if len(set(mixed)) == len(mixed) else numbered

    def _named_properties(self) -> dict[str, float | Guess]:
        layers = zip(self.names(), self.layers, strict=True)
        return self.properties() | {
            f"{name}.{key}": x for name, layer in layers for key, x in layer.properties().items()
        }

    def guesses(self) -> dict[str, float]:
        """The properties to estimate with their starting values, by names such as `brick.conductivity`."""
        return {name: value.guess for name, value in self._named_properties().items() if isinstance(value, Guess)}

    def numbers(self, estimates: Mapping[str, float] | None = None) -> dict[str, float]:
        """Every property by such a name. `estimates` take the place of guesses."""
        fixed = {name: value for name, value in self._named_properties().items() if not isinstance(value, Guess)}
        return fixed | self.guesses() | dict(estimates or {})


def wall_in(document: Mapping[str, Any], source: str) -> WallSpec:
    """The wall in the `document` of a file that messages call `source`."""
    table = document.get("wall")
    if not isinstance(table, Mapping):
        raise InputError(f"{source} has no [wall] table. For a file to copy, see cavity-wall in: kanphys cases")
    if stray := next((key for key in document if key not in ("wall", "description")), None):
        raise InputError(f'{source} has the key "{stray}" outside its [wall] table. Move it there, or remove it')
    refuse_unknown(table, WallSpec, f"{source}: [wall] has the unknown key")
    layers = table.get("layers")
    if not isinstance(layers, list | tuple) or not layers or not all(isinstance(part, Mapping) for part in layers):
        raise InputError(f'{source}: [wall] needs layers, as in layers = [{{ name = "cavity", resistance = 0.18 }}]')
    if len(layers) > MAX_LAYERS:
        raise InputError(f"{source} has {len(layers):,} layers, and the limit is {MAX_LAYERS}. Merge some")
    place = source
    try:
        for number, layer in enumerate(layers, 1):
            place = f"{source}, layer {number}" + (f" ({str(layer['name'])[:40]})" if "name" in layer else "")
            refuse_unknown(layer, LayerSpec, f"{place} has the unknown key")
            LayerSpec.model_validate(layer)
        place = source
        return WallSpec.model_validate(table)
    except ValidationError as error:
        raise InputError(f"{place}: {first_problem(error)}") from None
