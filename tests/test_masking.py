import re

import pytest

from stackner import Document, Rules
from stackner.data.masking import Masks


def tagged(marked):
    """A document whose spans are those written as `[Mira Holt](PER)`."""
    text, spans = "", []
    for plain, name, label in re.findall(r"([^\[]*)(?:\[(.*?)\]\((\w+)\))?", marked, re.DOTALL):
        text += plain + name
        spans += [(len(text) - len(name), len(text), label)] * bool(name)
    document = Document(text, split=False)
    sentence = document.sentences[0]
    sentence.split_tokens([span[:2] for span in spans])
    for start, end, label in spans:
        sentence[slice(*sentence.token_range(start, end))].add_label("ner", label)
    return document


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("Nothing here.", "Nothing here."),
        ("[Mira Holt](PER) wrote to [Mira\nHolt](ORG).", "<PER_1> wrote to <PER_1>."),
        ("Holt met [Jon](PER) and [Mira Holt](PER).", "<PER_1> met <PER_2> and <PER_1>."),
        ("[Mira Holt](PER): [Holt](PER), [M. Holt](PER)", "<PER_1>: <PER_1>, <PER_1>"),
        ("[Mira Holt](PER): MIRA HOLT, holt's, Holts", "<PER_1>: <PER_1>, <PER_1>'s, <PER_1>"),
        ("[Mira Holt](PER), [Jon Holt](PER), Holt, Jon", "<PER_1>, <PER_2>, <PER_3>, <PER_2>"),
        ("[Mira Holt](PER) mholt@x.org holt_2.pdf", "<PER_1> <PER_1>@x.org <PER_1>_2.pdf"),
        ("[Ann Lee](PER) Annual sleep", "<PER_1> Annual sleep"),
        (
            "[Will O'Neil](PER) will go. O’Neil, will@x.org",
            "<PER_1> will go. <PER_1>, <PER_1>@x.org",
        ),
        ("[Dr. Eva van Dam](PER) has a van, Dr. Dam", "<PER_1> has a van, Dr. <PER_1>"),
        (
            "The [US](LOC) told us of [Oslo](LOC)-based oslo",
            "The <LOC_1> told us of <LOC_2>-based <LOC_2>",
        ),
        ("[George Washington](PER) in [Washington](LOC)", "<PER_1> in <LOC_1>"),
        (
            "[Acme, Inc.](ORG) or Acme, [Bank of Oslo](ORG) or Bank",
            "<ORG_1> or <ORG_1>, <ORG_2> or Bank",
        ),
        ("[the Red Cross's](ORG) or Red Cross", "<ORG_1> or <ORG_1>"),
        (
            "[Renée](PER) <a title='Ren&eacute;e'>Rene\u0301e</a>",
            "<PER_1> <a title='<PER_1>'><PER_1></a>",
        ),
        ("[22 12 34 56](TEL) [22-123-456](TEL) 22123456", "<TEL_1> <TEL_1> <TEL_1>"),
        ("[New York](LOC), [York Times](ORG), New York Times", "<LOC_1>, <ORG_1>, <LOC_1><ORG_1>"),
        ("[Mira ❤\ufe0f Holt](PER) or Holt", "<PER_1> or <PER_1>"),
        ("[Jo Müller](PER) /muller.pdf Mueller", "<PER_1> /<PER_1>.pdf <PER_1>"),
        (
            r"[Al Norr](PER) 'x\nNorr' ?q=x%2CNorr C:\norr",
            r"<PER_1> 'x\n<PER_1>' ?q=x%2C<PER_1> C:\<PER_1>",
        ),
        ("[Mira Holt](PER)<!-- Holt --><a id=Holt>", "<PER_1><!-- <PER_1> --><a id=<PER_1>>"),
        ("<b>[Mira</b> <a id=Holt>Holt](PER)</a>", "<b><PER_1></b><a></a>"),
        ("<PER_1> met [Jon](PER)", "<PER_1> met <PER_2>"),
    ],
)
def test_masked(marked, expected):
    assert tagged(marked).masked() == expected


def test_masking_one_layer():
    document = tagged("[Jon](PER) left")
    document.sentences[0][1:].add_label("events", "MOVE")
    assert document.masked("ner") == "<PER_1> left"
    with pytest.raises(ValueError, match="no layer 'NER'"):
        document.masked("NER")


def test_labels_that_are_not_spans_are_refused():
    document = Document("Mira left")
    document.sentences[0][0].add_label("upos", "PROPN")
    with pytest.raises(ValueError, match="needs spans"):
        document.masked()
    Rules(find="EMAIL").predict(document.sentences)
    assert document.masked() == "Mira left"


def test_the_fields_of_a_record_share_their_numbers():
    title, body = tagged("Holt and [Jon](PER)"), tagged("Jon met [Mira Holt](PER).")
    masks = Masks([title, body])
    assert [masks.apply(title), masks.apply(body)] == [
        "<PER_1> and <PER_2>",
        "<PER_2> met <PER_1>.",
    ]
    assert masks.apply_to_text("cc: mira") == "cc: <PER_1>"
