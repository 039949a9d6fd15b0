"""What a command is: a module or package in `kanphys.tasks` that defines `run`. Its docstring is the help.

The command line and the Python function are both made from the signature of `run`:

    @command(result="kanphys.tasks.wall.result:WallResult")
    def run(source: Annotated[str, Argument("A wall file.", "WALL")], *, options: WallOptions, session: Session): ...

A parameter whose type is an `Options` model stands for all its fields. Any other is an `Argument`, or an `Option`
that case files cannot set and results do not record, such as a file to read. The module imports its job inside `run`,
so that `--help` answers at once. Its view is the module of the same name in `kanphys.report.kinds`.
"""

import inspect
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from kanphys.clock import Clock, Progress
from kanphys.files import check_outputs
from kanphys.options import Options, checked, declared, refuse_unknown

if TYPE_CHECKING:
    from pandas import DataFrame

IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
RESULT_SUFFIXES = (".json", ".tex", ".html", ".md", *IMAGE_SUFFIXES)
ROW_SUFFIXES = (".csv", ".xlsx")

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Session:
    """What a task knows of its caller, and leaves for its view.

    Time limits count from `started`. `tell` takes a line for the log. `ask` is there only where a person can answer:
    it takes a question, its choices and the usual one. `contents` makes, by suffix, the `outputs` that need more than
    the result holds.
    """

    started: float = field(default_factory=time.monotonic)
    progress: Callable[[Progress], None] = lambda progress: None
    tell: Callable[[str], None] = lambda line: None
    ask: Callable[[str, Sequence[str], str], str] | None = None
    is_command_line: bool = False
    outputs: Sequence[Path] = ()
    as_json: bool = False
    contents: dict[str, Callable[[], str | bytes]] = field(default_factory=dict)

    def check_outputs(self, suffixes: Collection[str], inputs: Iterable[object] = ()) -> None:
        """Before the work: refuse an output of another suffix, or one that is among the files in `inputs`."""
        check_outputs(self.outputs, suffixes, [Path(source) for source in inputs if isinstance(source, str | Path)])

    def content(self, suffix: str) -> bytes:
        content = self.contents[suffix.lower()]()
        return content.encode() if isinstance(content, str) else content

    def offer_rows(self, rows: Callable[[], "DataFrame"]) -> None:
        """`rows` makes the table for an output with one of `ROW_SUFFIXES`."""

        def content(suffix: str) -> bytes:
            from kanphys.tables.write import table_file

            return table_file(rows(), suffix)

        self.contents.update({".csv": lambda: content(".csv"), ".xlsx": lambda: content(".xlsx")})

    @contextmanager
    def running(self, limit: float | None = None) -> Iterator[Clock]:
        """The job's clock. The first Ctrl-C asks the job to end with its best result."""
        clock = Clock(limit, self.started, self.progress)
        with clock.catching_interrupts():
            yield clock


class Command(Generic[Outcome]):
    """A task's `run`. Called, it is the Python function: options are keywords, and `target` may come by position."""

    def __init__(self, work: Callable[..., Outcome], result: str | None, has_outputs: bool) -> None:
        self.work, self.result, self.has_outputs = work, result, has_outputs
        self.__name__, self.__doc__ = work.__module__.rpartition(".")[2], work.__doc__
        parameters = inspect.signature(work).parameters
        self.parameters = {name: parameter for name, parameter in parameters.items() if name != "session"}
        self.models: dict[str, type[Options]] = {
            name: parameter.annotation
            for name, parameter in self.parameters.items()
            if isinstance(parameter.annotation, type) and issubclass(parameter.annotation, Options)
        }
        self.__signature__ = self._python_signature()

    def __call__(self, *arguments: Any, **keywords: Any) -> Outcome:
        given = self.__signature__.bind(*arguments, **keywords).arguments
        options, progress = given.pop("options", {}), given.pop("progress", None)
        return self.execute(given | options, Session(progress=progress or Session.progress))

    def execute(self, given: Mapping[str, Any], session: Session) -> Outcome:
        """Run with the arguments and options that the user has `given`, by name."""
        own = [name for name in self.parameters if name not in self.models]
        fields = {name: declared(model) for name, model in self.models.items()}
        refuse_unknown(given, [*own, *(key for keys in fields.values() for key in keys)], "there is no option")
        options = {
            name: checked(model, {key: given[key] for key in fields[name] if key in given}, session.is_command_line)
            for name, model in self.models.items()
        }
        return self.work(**{name: given[name] for name in own if name in given}, **options, session=session)

    def __reduce__(self) -> tuple[Callable[[str], Any], tuple[str]]:
        """It is pickled by name, as a function is, so that it can be handed to other processes."""
        from pkgutil import resolve_name

        return resolve_name, (f"{self.work.__module__}:run",)

    def _python_signature(self) -> inspect.Signature:
        kind = inspect.Parameter
        own = [kept.replace(annotation=kind.empty) for name, kept in self.parameters.items() if name not in self.models]
        if any("target" in declared(model) for model in self.models.values()):
            own.append(kind("target", kind.POSITIONAL_OR_KEYWORD, default=None))
        own += [kind("progress", kind.KEYWORD_ONLY, default=None), kind("options", kind.VAR_KEYWORD)]
        return inspect.Signature(sorted(own, key=lambda parameter: parameter.kind))


def command(
    result: str | None = None, has_outputs: bool = True
) -> Callable[[Callable[..., Outcome]], Command[Outcome]]:
    """Declare a task's `run`. `result` names the class that reads its saved results, as `module:Class`."""
    return lambda work: Command(work, result, has_outputs)
