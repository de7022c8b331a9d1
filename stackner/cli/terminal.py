"""Writing users' text where a terminal may obey the control characters in it."""

import re
import sys

_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def harmless(text: str) -> str:
    """Control characters become JSON's escapes, so JSON that is shown still means the same."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def complain(problem: object) -> None:
    print(harmless(f"stackner: {problem}"), file=sys.stderr)
