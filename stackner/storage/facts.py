"""What training found out about a model. It is saved with the weights."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

# The most F1, on a scale of 0 to 1, that int8 may lose on dev and still be chosen by "auto".
INT8_TOLERANCE = 0.001


@dataclass(frozen=True)
class Int8Check:
    """F1 in both precisions, over so many labels."""

    float32: float
    int8: float
    labels: int = 0

    @property
    def is_passed(self) -> bool:
        return self.float32 - self.int8 <= INT8_TOLERANCE

    def __getitem__(self, name: str) -> float:
        """`check_int8(dev)["int8"]`."""
        return asdict(self)[name]


@dataclass
class Facts:
    trained_labels: list[str] = field(default_factory=list)
    data: str = ""
    teacher: str = ""
    int8_check: Int8Check | None = None
    test_score: float | None = None
    baseline_score: float | None = None
    valid_perplexity: float | None = None
    card: str = ""  # takes the place of the one that is written from these facts
    # Whether e-mail addresses and URLs are known to be of none of the model's types.
    skips_addresses: bool = False

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Facts:
        """Facts that only a later release knows are left out."""
        facts = cls(**{each.name: saved[each.name] for each in fields(cls) if each.name in saved})
        if isinstance(check := saved.get("int8_check"), dict):
            facts.int8_check = Int8Check(**check)
        return facts

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value not in (None, "")}
