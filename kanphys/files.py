"""Users' files: found by patterns, read within a limit, checked before the work, and written whole or not at all."""

import glob
import hashlib
import os
import shutil
import uuid
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from kanphys.errors import InputError, WorkError, suggestion

# A comment in each format that `signed` takes.
COMMENTS = {".idf": "! {}", ".mo": "// {}", ".html": "<!-- {} -->"}
MAX_MATCHES = 100_000


def legible(path: str | Path) -> str:
    """A file's name as text that can be saved. One from an old archive may hold bytes of another encoding."""
    return str(path).encode(errors="replace").decode()


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a user's file of at most `limit` bytes."""
    try:
        if "\0" in str(path):
            raise FileNotFoundError
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file")
        size = path.stat().st_size
        with path.open("rb") as file:
            content = b"" if size > limit else file.read((size or limit) + 1)  # A pipe has no size.
        if max(len(content), size) > limit:
            raise InputError(f"{path} is larger than the limit of {limit // 10**6:,} MB. Make it smaller")
    except FileNotFoundError:
        nearby = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"there is no file {path}.{suggestion(path.name, nearby) or ' Check its path'}") from None
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}. Check its path, and close programs that use it"
        ) from None
    return content


def check_outputs(outputs: Iterable[Path], suffixes: Collection[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse a path with an unknown suffix, one that cannot be written, and one that is among `inputs`."""
    sources = [path for path in inputs if os.path.exists(path)]
    for path in outputs:
        if path.suffix.lower() not in suffixes:
            raise InputError(f"cannot write {path}: its suffix picks the format. Use one of: {', '.join(suffixes)}")
        try:
            if obstacle := _obstacle(path, sources):
                raise InputError(f"cannot write {path}: {obstacle}")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}. Choose another path") from None


def _obstacle(path: Path, sources: Iterable[Path]) -> str | None:
    if path.is_dir():
        return "it is a folder. Name a file"
    if not path.parent.is_dir():
        return f"there is no folder {path.parent}. Create it first"
    if not os.access(path.parent, os.W_OK):
        return f"the folder {path.parent} is read-only. Choose another"
    if path.exists() and any(path.samefile(source) for source in sources):
        return "it is an input of this command. Choose another name"
    if path.exists() and not os.access(path, os.W_OK):
        return "it is read-only. Choose another name"
    return None


def signed(text: str, suffix: str) -> str:
    """`text` and a last line by which `check_replaceable` knows that kanphys wrote it, and nobody has edited it."""
    text = text.removesuffix("\n") + "\n"
    checksum = hashlib.sha256(text.encode()).hexdigest()[:16]
    return text + COMMENTS[suffix].format(f"Written by kanphys. Checksum: {checksum}") + "\n"


def check_replaceable(path: Path) -> None:
    """Refuse a file with the user's own work in it: one that is neither empty nor as it was `signed`."""
    if not path.exists():
        return
    # Version control may have changed the ends of the lines.
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None
    if text != "" and (text is None or text != signed(text[:-1].rpartition("\n")[0] + "\n", path.suffix.lower())):
        raise InputError(
            f"{path} would be overwritten, and this command did not write it, or it was edited since. "
            "Choose another name with -o, or add --force"
        )


def write_atomic(path: Path, content: str | bytes) -> None:
    """Replace `path` by `content` (text as UTF-8), so that a crash never leaves half a file.

    A file that is there keeps its permissions, and a link keeps pointing to it.
    """
    path = path.resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise WorkError(f"cannot write {path}: {error.strerror}. Nothing there was changed") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def expand(arguments: Iterable[str], names: Collection[str] = ()) -> list[str]:
    """`arguments`, each once, with every pattern replaced by its files in order. `names` are never patterns."""
    found: list[str] = []
    for argument in arguments:
        if argument in names or os.path.exists(argument) or not glob.has_magic(argument):
            found.append(argument)
        elif files := _matches(argument):
            found += files
        else:
            raise InputError(f'no file matches "{argument}". Check the pattern')
    return list({os.path.normcase(os.path.abspath(name)): name for name in found}.values())


def _matches(pattern: str) -> list[str]:
    paths = list(islice(glob.iglob(os.path.expanduser(pattern), recursive=True), MAX_MATCHES + 1))
    if len(paths) > MAX_MATCHES:
        raise InputError(f'"{pattern}" matches more than {MAX_MATCHES:,} paths. Narrow it')
    return sorted(filter(os.path.isfile, paths))
