import itertools
import random

import pytest
from seqeval.metrics.sequence_labeling import get_entities

from stackner import schemes


@pytest.mark.parametrize(
    ("scheme", "tags"),
    [
        ("IOB1", "I-A I-A I-A B-A O I-B"),
        ("IOB2", "B-A I-A I-A B-A O B-B"),
        ("BIOES", "B-A I-A E-A S-A O S-B"),
        ("BILOU", "B-A I-A L-A U-A O U-B"),
    ],
)
def test_known_spellings(scheme, tags):
    spans = [(0, 3, "A"), (3, 4, "A"), (5, 6, "B")]
    assert schemes.spans_to_tags(spans, 6, scheme) == tags.split()
    assert schemes.tags_to_spans(tags.split()) == spans


def test_any_tag_sequence_is_read_as_seqeval_reads_it():
    rng = random.Random(0)
    tags = ["O", *(f"{prefix}-{kind}" for prefix in "BIES" for kind in ("A", "creative-work"))]
    for _ in range(2000):
        row = rng.choices(tags, k=8)
        assert schemes.tags_to_spans(row) == [(a, b + 1, kind) for kind, a, b in get_entities(row)]


@pytest.mark.parametrize("scheme", ["IO", "IOB2", "BIOES", "BILOU"])
def test_constraints_allow_exactly_the_sequences_that_spans_spell(scheme):
    tags = ["O", *schemes.tags_of_type("X", scheme), *schemes.tags_of_type("Y", scheme)]
    for row in itertools.product(tags, repeat=3):
        pairs = itertools.pairwise(["O", *row, "O"])
        is_allowed = all(schemes.may_follow(*pair, scheme) for pair in pairs)
        assert is_allowed == (schemes.convert_tags(row, scheme) == list(row))


def test_overlaps():
    nested = [(2, 3, "LOC"), (0, 3, "ORG")]
    assert schemes.drop_overlaps(nested) == [(0, 3, "ORG")]
    with pytest.raises(ValueError, match="overlaps"):
        schemes.spans_to_tags(nested, 3)
