"""What every kind of result has."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, FiniteFloat

from kanphys.clock import Stopped
from kanphys.command import IMAGE_SUFFIXES, RESULT_SUFFIXES
from kanphys.files import check_outputs, legible, write_atomic

# Of a journal with two columns [mm].
COLUMN_WIDTH = 90.0


class Result(BaseModel):
    """What `--json` prints and `-o result.json` saves. `kind` names the command, and `name` its case or file."""

    format: Literal[1] = 1
    kind: str
    name: Annotated[str, AfterValidator(legible)]
    warnings: list[str] = []
    seconds: FiniteFloat
    stopped: Stopped
    versions: dict[str, str]

    @classmethod
    def read(cls, fields: dict[str, Any]) -> Self:
        """The result in the `fields` of a file."""
        return cls.model_validate(fields)

    @property
    def failure(self) -> str | None:
        """Why the job was not done, if so. The result is saved all the same, and the command exits with 1."""
        return None

    def to_json(self) -> str:
        """One JSON object on one line, with null for every figure that is not finite."""
        return self.model_dump_json() + "\n"

    def save(self, path: str | Path, panel: str | int | None = None, width: float = COLUMN_WIDTH) -> None:
        """Write the result (`.json`), or a page, a document or the plots of it, as the suffix says.

        `panel` picks one plot by its number or its title, for print at `width` millimetres.
        """
        from kanphys.report.render import render, render_panel

        path = Path(path)
        suffix = path.suffix.lower()
        check_outputs([path], (*RESULT_SUFFIXES, ".csv") if panel is None else IMAGE_SUFFIXES)
        if panel is not None:
            write_atomic(path, render_panel([self], suffix, str(panel), width))
        else:
            write_atomic(path, self.to_json() if suffix == ".json" else render([self], suffix))

    def __repr__(self) -> str:
        from kanphys.report.kinds import view_of

        return f"<{self.kind} {self.name}: {view_of(self).headline(self)}>"

    __str__ = __repr__
