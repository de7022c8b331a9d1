"""A two-way mapping between strings and indices."""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any

from stackner.errors import ModelError, NotFoundError
from stackner.files import PathLike, replacing, require_file

UNKNOWN = "<unk>"

_CHARACTERS = (
    "\n"
    + "".join(map(chr, range(0x20, 0x7F)))
    + "".join(letter for letter in map(chr, range(0xC0, 0x100)) if letter.isalpha())
    + "āăąĆćČčĐđēėęěğīİıŁłńňŌōőœřŚśŞşŠšţūůűźŻżŽžșț"
    + "–—‘’“”«»…•·¡¿§°±×½£¥€©®"
)


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in [("collections", "defaultdict"), ("builtins", "int")]:
            return lambda *_: {}  # only in `item2idx`, which is not read
        raise pickle.UnpicklingError(f"it names {module}.{name}")


class Dictionary:
    """Items in the order they were added. With `add_unk`, index 0 stands for every other item."""

    def __init__(self, add_unk: bool = True, items: Iterable[str] = ()) -> None:
        self.add_unk = add_unk
        self.idx2item = list(dict.fromkeys([UNKNOWN, *items] if add_unk else items))
        self.item2idx = {item: index for index, item in enumerate(self.idx2item)}
        # Whether the items label spans (True) or single tokens (False), where a corpus says so.
        self.span_labels: bool | None = None

    @classmethod
    def load(cls, name: str) -> Dictionary:
        """`"chars"`: ASCII, accented Latin letters and typographic punctuation."""
        if name not in ("chars", "common-chars"):
            raise NotFoundError(
                f"Unknown dictionary {name!r}. Use 'chars', or load_from_file for your own."
            )
        return cls(items=_CHARACTERS)

    @classmethod
    def load_from_file(cls, filename: PathLike) -> Dictionary:
        """Read what `save`, or Flair, wrote. No code in the file is run."""
        with require_file(filename).open("rb") as file:
            try:
                stored = _PlainUnpickler(file, encoding="latin1").load()["idx2item"]
                items = [item if isinstance(item, str) else item.decode() for item in stored]
            except Exception as error:  # a damaged pickle can raise nearly anything
                raise ModelError(
                    f"{filename} is not a saved Dictionary ({error}). Write it with `save`."
                ) from error
        dictionary = cls(False, items)
        dictionary.add_unk = items[:1] == [UNKNOWN]
        return dictionary

    def save(self, savefile: PathLike) -> None:
        """Write the items in Flair's format."""
        items = [item.encode() for item in self]
        mappings = {"idx2item": items, "item2idx": {item: at for at, item in enumerate(items)}}
        with replacing(savefile) as scratch:
            scratch.write_bytes(pickle.dumps(mappings))

    def add_item(self, item: str) -> int:
        if item not in self.item2idx:
            self.item2idx[item] = len(self.idx2item)
            self.idx2item.append(item)
        return self.item2idx[item]

    def sort(self) -> None:
        self.idx2item[self.add_unk :] = sorted(self.idx2item[self.add_unk :])
        self.item2idx = {item: index for index, item in enumerate(self.idx2item)}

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
