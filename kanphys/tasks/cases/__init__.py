"""List the built-in cases and PDE problems. Each is a file that you can copy and edit.

Example:
  kanphys cases
"""

from kanphys.command import Session, command


@command(has_outputs=False)
def run(*, session: Session) -> list[dict[str, str]]:
    from kanphys.tasks.cases.files import list_cases

    return list_cases()
