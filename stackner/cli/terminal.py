"""Writing users' text where a terminal may obey the control characters in it."""

import sys

from stackner.text.render import CONTROLS


def harmless(text: str) -> str:
    """Control characters become JSON's escapes, so JSON that is shown still means the same."""
    return CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def complain(problem: object) -> None:
    print(harmless(f"stackner: {problem}"), file=sys.stderr)
