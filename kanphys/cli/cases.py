"""`kanphys cases`"""

from kanphys.cli.common import Json, console


def cases(as_json: Json = False) -> None:
    """List the built-in cases and PDE problems. Each is a file that you can copy and edit.

    \b
    Example:
      kanphys cases
    """
    import json

    from kanphys.report.terminal_tables import show_cases
    from kanphys.tasks.cases.files import list_cases

    listed = list_cases()
    if as_json:
        print(json.dumps({"format": 1, "kind": "cases", "cases": listed}, indent=1))
    else:
        show_cases(listed, console())
