"""What every kind of result has."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, FiniteFloat

from kanphys.clock import Stopped
from kanphys.files import legible


class Result(BaseModel):
    """What `--json` prints and `-o result.json` saves. `kind` names the command, and `name` its case or file."""

    format: Literal[1] = 1
    kind: str
    name: Annotated[str, AfterValidator(legible)]
    warnings: list[str] = []
    seconds: FiniteFloat
    stopped: Stopped
    versions: dict[str, str]
