"""A two-way mapping between strings and indices."""

from collections.abc import Iterable, Iterator

from stackner.errors import NotFoundError

UNKNOWN = "<unk>"

_CHARACTERS = (
    "\n"
    + "".join(map(chr, range(0x20, 0x7F)))
    + "".join(letter for letter in map(chr, range(0xC0, 0x100)) if letter.isalpha())
    + "āăąĆćČčĐđēėęěğīİıŁłńňŌōőœřŚśŞşŠšţūůűźŻżŽžșț"
    + "–—‘’“”«»…•·¡¿§°±×½£¥€©®"
)


class Dictionary:
    """Items in the order they were added. With `add_unk`, index 0 stands for every other item."""

    def __init__(self, add_unk: bool = True, items: Iterable[str] = ()) -> None:
        self.add_unk = add_unk
        self.idx2item = list(dict.fromkeys([UNKNOWN, *items] if add_unk else items))
        self.item2idx = {item: index for index, item in enumerate(self.idx2item)}
        # Whether the items label spans (True) or single tokens (False), where a corpus says so.
        self.span_labels: bool | None = None

    @classmethod
    def load(cls, name: str) -> "Dictionary":
        """`"chars"`: ASCII, accented Latin letters and typographic punctuation."""
        if name != "chars":
            raise NotFoundError(
                f"Unknown dictionary {name!r}. Use 'chars', or Dictionary(items=...) for your own."
            )
        return cls(items=_CHARACTERS)

    def add_item(self, item: str) -> int:
        if item not in self.item2idx:
            self.item2idx[item] = len(self.idx2item)
            self.idx2item.append(item)
        return self.item2idx[item]

    def get_items(self) -> list[str]:
        return list(self.idx2item)

    def get_idx_for_item(self, item: str) -> int:
        if item not in self.item2idx and not self.add_unk:
            raise IndexError(f"{item!r} is not in the dictionary, which has no {UNKNOWN} item.")
        return self.item2idx.get(item, 0)

    def get_item_for_index(self, index: int) -> str:
        return self.idx2item[index]

    def __len__(self) -> int:
        return len(self.idx2item)

    def __iter__(self) -> Iterator[str]:
        return iter(self.idx2item)

    def __contains__(self, item: object) -> bool:
        return item in self.item2idx

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dictionary) and self.idx2item == other.idx2item

    def __repr__(self) -> str:
        shown = ", ".join(self.idx2item[:50]) + (", …" if len(self) > 50 else "")
        return f"Dictionary with {len(self)} tags: {shown}"
