"""One module or package for each command, with its options, its result and `run`; see `kanphys.command`."""

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kanphys.command import Command

_FOLDER = Path(__file__).parent


def help_texts() -> dict[str, str]:
    """Each command's docstring by name. They are read from the source, as importing all of them would be slow."""
    sources = {path.stem: path for path in _FOLDER.glob("[a-z]*.py")}
    sources |= {path.parent.name: path for path in _FOLDER.glob("*/__init__.py")}
    modules = {name: ast.parse(sources[name].read_bytes()) for name in sorted(sources)}
    return {
        name: ast.get_docstring(module) or ""
        for name, module in modules.items()
        if any(isinstance(node, ast.FunctionDef) and node.name == "run" for node in module.body)
    }


def command_named(name: str) -> "Command[Any] | None":
    """The command `name`, which may be any text from a user or a file."""
    modules = {path.stem for path in _FOLDER.glob("[a-z]*")}
    return getattr(import_module(f"{__name__}.{name}"), "run", None) if name in modules else None
