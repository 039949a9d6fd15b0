"""A published figure, which a case file states and its fit repeats."""

from pydantic import BaseModel

from kanphys.records import Figure


class Published(BaseModel):
    """The R² in print for this case; `note` says why, where it is not like for like."""

    r2: Figure
    like_for_like: bool = True
    note: str = ""
