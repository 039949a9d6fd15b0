"""A task's signature and option models as click's parameters. Click only splits the words; the models check them."""

import sys
from collections.abc import Callable, Iterator
from inspect import Parameter
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click

from kanphys.command import Command
from kanphys.options import Argument, Option, declared

OUTPUTS = click.Option(
    ["--output", "-o", "outputs"],
    type=Path,
    multiple=True,
    metavar="FILE",
    help="Write this file; the suffix picks the format. Repeatable.",
)
JSON = click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object and nothing else.")


class Subcommand(click.Command):
    """It calls `execute` with the values that were typed, and no defaults."""

    def __init__(self, task: Command[Any], execute: Callable[[dict[str, Any]], int]) -> None:
        text = sys.modules[task.work.__module__].__doc__ or ""
        self.execute, self.arguments = execute, list[tuple[str, str]]()
        parameters = [*self._parameters(task), *[OUTPUTS] * task.has_outputs, JSON]
        # Click rewraps every paragraph that does not begin with \b.
        help_text, summary = text.replace("Example:\n", "\b\nExample:\n"), text.partition("\n")[0]
        super().__init__(task.__name__, params=parameters, help=help_text, short_help=summary)

    def invoke(self, ctx: click.Context) -> int:
        typed = click.core.ParameterSource.COMMANDLINE
        return self.execute({name: ctx.params[name] for name in ctx.params if ctx.get_parameter_source(name) is typed})

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.arguments:
            with formatter.section("Arguments"):
                formatter.write_dl(self.arguments)
        super().format_options(ctx, formatter)

    def _parameters(self, task: Command[Any]) -> Iterator[click.Parameter]:
        for name, parameter in task.parameters.items():
            if model := task.models.get(name):
                for key, option in declared(model).items():
                    field = model.model_fields[key]
                    yield _option(
                        key, option, field.annotation, Parameter.empty if field.is_required() else field.default
                    )
                continue
            kind, mark = get_args(parameter.annotation)
            if isinstance(mark, Argument):
                required, count = parameter.default is Parameter.empty, -1 if mark.metavar.endswith("...") else 1
                metavar = mark.metavar if required else f"[{mark.metavar}]"
                self.arguments.append((metavar, mark.help))
                yield click.Argument([name], required=required, nargs=count, metavar=metavar)
            else:
                yield _option(name, mark, kind, parameter.default)


def _option(name: str, option: Option, annotation: Any, default: Any) -> click.Option:
    names, kind = [*(option.flag or f"--{name.replace('_', '-')}").split(), name], _bare(annotation)
    if kind is bool:
        return click.Option(names, is_flag=True, help=option.help)
    repeatable, required = get_origin(kind) in (tuple, list, dict), default is Parameter.empty
    shown = option.default or (default if isinstance(default, str) else _number(default))
    return click.Option(
        names,
        multiple=repeatable,
        required=required,
        metavar=option.metavar or _metavar(_bare(get_args(kind)[0]) if repeatable else kind),
        help=option.help + " Repeatable." * repeatable + (f"  [default: {shown}]" if shown else ""),
    )


def _bare(annotation: Any) -> Any:
    """The type without its constraints, and without None."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _bare(next(member for member in get_args(annotation) if member is not NoneType))
    return annotation


def _metavar(kind: Any) -> str:
    return "|".join(get_args(kind)) if get_origin(kind) is Literal else {int: "N", float: "NUMBER"}.get(kind, "TEXT")


def _number(default: Any) -> str | None:
    return f"{default:g}" if isinstance(default, int | float) else None
