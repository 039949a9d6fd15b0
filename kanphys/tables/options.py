"""The options that say how to read a table, and which of its columns and rows a model learns from."""

from typing import Annotated, Literal, Self

from pydantic import AliasChoices, Field, model_validator

from kanphys.options import Items, Option, Options, Seed, Texts, pairs

MAX_FEATURES = 200


class TableOptions(Options):
    """How to read a table, and which of its rows to keep."""

    sheet: Annotated[
        str | None,
        Option("A workbook's sheet by name or number, or one of a text file's tables.", "NAME", default="the largest"),
    ] = None
    encoding: Annotated[str | None, Option("A text file's encoding, as in cp1250.", "NAME", default="detected")] = None
    day_first: Annotated[bool, Option("Read 01/02/2024 as 1 February.")] = False
    month_first: Annotated[bool, Option("Read 01/02/2024 as 2 January.")] = False
    year_first: Annotated[bool, Option("Read 24/01/31 as 31 January 2024.")] = False
    decimal: Annotated[
        Literal[".", ","] | None, Option("The decimal mark, where numbers such as 1.240 leave it open.", "MARK")
    ] = None
    missing: Annotated[Items, Option("More codes for a missing value, as in -1,ERR.", "CODE,...")] = ()
    units: Annotated[dict[str, str], Option("A column's unit.", "COL=UNIT", "--unit"), pairs("T=degC")] = {}
    time: Annotated[str | None, Option("The time column of a time series.", "COL")] = None
    time_zone: Annotated[
        str | None, Option("The zone of dates that state none, as in Europe/Berlin or UTC-5.", "ZONE")
    ] = None
    step: Annotated[str | None, Option("The step of a series without a time column, as in 1h.", "DURATION")] = None
    with_: Annotated[
        Texts,
        Option("Join this table or weather file on time.", "FILE", "--with"),
        Field(validation_alias=AliasChoices("with_", "with")),
    ] = ()
    resample: Annotated[str | None, Option("Average the rows to this coarser step, as in 1d.", "DURATION")] = None
    sum: Annotated[Items, Option("Sum these columns where others are averaged.", "COL,...")] = ()
    treat: Annotated[
        dict[str, Literal["reading", "rate", "amount", "register", "direction", "held", "start", "end", "instant"]],
        Option(
            "What a column is, where it is resampled or joined: reading, rate, amount, register, direction or held. "
            "For dates: start, end or instant.",
            "COL=KIND",
        ),
        pairs("meter=register"),
    ] = {}
    stack: Annotated[Texts, Option('Turn columns such as T5cm into rows, as in "T{z}cm".', "PATTERN")] = ()
    where: Annotated[str | None, Option('Keep these rows, as in "t > 36000".', "CONDITION")] = None

    @model_validator(mode="after")
    def _has_one_order_of_dates(self) -> Self:
        if self.day_first + self.month_first + self.year_first > 1:
            raise ValueError("dates give either the day, the month or the year first. Choose one")
        return self

    @property
    def first(self) -> Literal["day", "month", "year"] | None:
        """What comes first in dates such as 01/02/2024."""
        return "day" if self.day_first else "month" if self.month_first else "year" if self.year_first else None

    @property
    def final_step(self) -> str | None:
        """The step that the options state for the loaded table."""
        return self.resample or self.step


PLAIN = TableOptions()


class DataOptions(TableOptions):
    """What every job that learns from a table shares: its columns, and the rows that are held out."""

    target: Annotated[str | None, Option("The column to explain: its header, or its name without the unit.", "COL")] = (
        None
    )
    inputs: Annotated[Items | None, Option("The columns to use.", "A,B,NEW=COL", default="every other numeric one")] = (
        None
    )
    features: Annotated[
        Texts,
        Option('A derived input, as in "eta=x/sqrt(t)".', "NAME=FORMULA", "--feature"),
        Field(max_length=MAX_FEATURES),
    ] = ()
    define: Annotated[Texts, Option("An operator of your own.", "NAME(X)=FORMULA")] = ()

    # These have no `Option` here: only a command that declares them again lets its users set them.
    sigma: dict[str, str] = {}
    per: str | None = None
    known: dict[str, str] = {}

    split: Annotated[Literal["auto", "time", "blocks", "random"], Option("Which rows to hold out.")] = "auto"
    group: Annotated[str | None, Option("Hold out whole groups of this column.", "COL")] = None
    test_fraction: Annotated[float, Option("Share of rows held out.", "SHARE"), Field(ge=0, lt=1)] = 0.2
    seed: Seed = 0

    @property
    def written_law(self) -> str | None:
        """A formula that the user wrote. It names the inputs, and needs fewer rows than a search."""
        return None
