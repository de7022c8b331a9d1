"""What `stackner tag` reads at a time: a line, a paragraph, a file, or a row and its fields."""

from typing import Any, NamedTuple

# A field that is only carried takes memory, but far less than the same length of tagged text.
_CARRIED_PER_TAGGED = 8


class Record(NamedTuple):
    texts: dict[str, str]  # by the field that holds each; under "" if the record has no fields
    fields: dict[str, Any]
    line: int = 0
    file: str = ""  # if there are several

    @property
    def text(self) -> str:
        return "\n\n".join(self.texts.values())

    def size(self) -> int:
        """The room that it takes, in characters of tagged text."""
        carried = sum(
            len(name) + len(value if isinstance(value, str) else repr(value))
            for name, value in self.fields.items()
        )
        return sum(map(len, self.texts.values())) + carried // _CARRIED_PER_TAGGED
