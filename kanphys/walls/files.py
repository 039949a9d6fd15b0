"""Wall files: TOML with one table, `[wall]`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kanphys.errors import InputError, first_problem
from kanphys.tasks.cases.files import case_path, read_toml, refuse_unknown
from kanphys.walls.wall_file import MAX_LAYERS, LayerSpec, WallSpec


def read_wall(source: str | Path) -> tuple[WallSpec, Path]:
    """The wall in a file or of a built-in name, and the file's path."""
    path = case_path(source) or Path(source)
    return wall_in(read_toml(path), str(source)), path


def wall_in(document: Mapping[str, Any], source: str) -> WallSpec:
    """The wall in the `document` of a file that messages call `source`."""
    table = document.get("wall")
    if not isinstance(table, Mapping):
        raise InputError(f"{source} has no [wall] table. For a file to copy, see cavity-wall in: kanphys cases")
    if stray := next((key for key in document if key not in ("wall", "description")), None):
        raise InputError(f'{source} has the key "{stray}" outside its [wall] table. Move it there, or remove it')
    refuse_unknown(table, WallSpec, f"{source}: [wall] has the unknown key")
    layers = table.get("layers")
    if not isinstance(layers, list | tuple) or not layers or not all(isinstance(each, Mapping) for each in layers):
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
