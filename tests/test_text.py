import copy
import gc
import json
import pickle
import random
import weakref

import pytest

from stackner import CorpusError, Dictionary, Document, Sentence, SentenceSplitter
from stackner.text.normalize import normalize_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Ask\u200b Mira Holt", "Ask|Mira|Holt"),
        ("\ufeffGo \u2764\ufe0f Oslo\x92 now", "Go|\u2764\ufe0f|Oslo|now"),
        ("Mira\u2028Holt\r\nof\xa0Oslo", "Mira|Holt|of|Oslo"),
        ("Rene\u0301e in Malmo\u0308.", "Rene\u0301e|in|Malmo\u0308|."),
        ("Holt’s “Oslo” plan", "Holt|’s|“|Oslo|”|plan"),
        ("I can't; O'Neil's won't", "I|ca|n't|;|O'Neil|'s|wo|n't"),
        (
            "See https://example.org/a?b=1&c=2, or mira@example.org.",
            "See|https://example.org/a?b=1&c=2|,|or|mira@example.org|.",
        ),
        ("(at www.example.org/a_(b)).", "(|at|www.example.org/a_(b)|)|."),
        ("\x1b[32mMira\x1b[0m left", "Mira|left"),
        ("我住在北京。", "我|住|在|北|京|。"),
        ("मीरा दिल्ली गई।", "मीरा|दिल्ली|गई|।"),
        ("Oslo-based AT&T paid $3,000.50 at 10:30", "Oslo-based|AT&T|paid|$|3,000.50|at|10:30"),
        ("J. Holt, No. 1 in the U.S., said no.", "J.|Holt|,|No.|1|in|the|U.S.|,|said|no|."),
        ("Oslo/Bergen—maybe...", "Oslo|/|Bergen|—|maybe|..."),
        ("hi 👨\u200d👩\u200d👧🇳🇴", "hi|👨\u200d👩\u200d👧|🇳🇴"),
    ],
)
def test_tokens(text, words):
    sentence = Sentence(text)
    assert sentence.text == text
    assert [token.text for token in sentence] == words.split("|")


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("我住在北京。他在东京。", ["我住在北京。", "他在东京。"]),
        ("मीरा दिल्ली गई। वह आई।", ["मीरा दिल्ली गई।", "वह आई।"]),
        ("Title\r\n\r\nJon came", ["Title", "Jon came"]),
        ("Title\n \t\nJon met the\r\nMayor", ["Title", "Jon met the\r\nMayor"]),
        ("Dr. Holt joined Acme Inc. in the U.S. last May.", None),
        ("The U.S. Senate met J. K. Holt.", None),
        ('"Why?" she asked.', None),
        ("1. Go to Oslo.", None),
        ("He left the U.S. She stayed.", ["He left the U.S.", "She stayed."]),
        (
            'He said "Go." "No!" (It rained.) Fine',
            ['He said "Go."', '"No!"', "(It rained.)", "Fine"],
        ),
        ("i left oslo. it rained", ["i left oslo.", "it rained"]),
        ("", []),
        (" \n", []),
    ],
)
def test_sentences(text, sentences):
    found = [sentence.text for sentence in SentenceSplitter().split(text)]
    assert found == ([text] if sentences is None else sentences)


PIECES = [
    *"ab A.,'’\"!?-@#:/1(é北。🙂\u0301\n\r\t\xa0\ud800",
    "n't",
    "Dr.",
    "http://",
    "U.S.",
    " The ",
]


def test_tokens_are_exact_slices_that_cover_all_visible_text():
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices(PIECES, k=rng.randrange(25)))
        tokens = [token for sentence in Document(text).sentences for token in sentence]
        assert all(text[token.start : token.end] == token.text for token in tokens)
        assert "".join(token.text for token in tokens) == "".join(text.split())


def test_invisible_characters_change_nothing_that_a_model_reads():
    def read(text):
        return [normalize_words(sentence.words) for sentence in Document(text).sentences]

    rng = random.Random(1)
    for _ in range(1000):
        characters = list("".join(rng.choices(PIECES, k=15)))
        clean = "".join(characters)
        characters.insert(rng.randrange(len(characters)), rng.choice("\u200b\ufeff\xad\x92\u200e"))
        assert read("".join(characters)) == read(clean), ascii("".join(characters))


@pytest.mark.parametrize("text", [None, float("nan"), b"Oslo"])
@pytest.mark.parametrize("make", [Sentence, Document])
def test_text_must_be_a_string(make, text):
    with pytest.raises(TypeError, match="Expected text as a str"):
        make(text)


def test_other_tokenizers():
    assert Sentence(["New York", "isn't"]).words == ["New York", "isn't"]
    assert Sentence("Hi,  Oslo.", use_tokenizer=False).words == ["Hi,", "Oslo."]
    assert Sentence("a|bc", use_tokenizer=lambda text: text.split("|"))[1].start == 2
    with pytest.raises(CorpusError, match="not in the text"):
        Sentence("Oslo", use_tokenizer=lambda text: [text.lower()])


@pytest.fixture
def labelled():
    sentence = Sentence("Mira Holt left Oslo.", start_position=10)
    sentence[3:4].add_label("ner", "LOC")
    sentence[0:2].add_label("ner", "PER", 0.98765)
    return sentence


def test_printed_forms(labelled):
    assert str(labelled) == 'Sentence[5]: "Mira Holt left Oslo." → ["Mira Holt"/PER, "Oslo"/LOC]'
    assert str(labelled[0:2]) == 'Span[0:2]: "Mira Holt" → PER (0.9877)'
    assert str(labelled[2].add_label("pos", "VERB", 0.5)) == 'Token[2]: "left" → VERB (0.5000)'
    film = Sentence("What a film").add_label("sentiment", "POSITIVE", 0.9)
    assert str(film) == 'Sentence[3]: "What a film" → POSITIVE (0.9000)'


def test_positions(labelled):
    oslo = labelled[3]
    assert (oslo.idx, oslo.start_position, oslo.end_position, oslo.start, oslo.end) == (
        4,
        15,
        19,
        25,
        29,
    )
    assert [token.whitespace_after for token in labelled] == [1, 1, 1, 0, 0]


def test_labels(labelled):
    assert labelled[1:3].get_label("ner").value == "O"
    assert len(labelled.get_spans()) == 2  # slicing registered nothing
    labelled[0:2].set_label("guess", "ORG")
    assert [labelled.get_spans(layer)[0].tag for layer in ("ner", "guess")] == ["PER", "ORG"]
    labelled[0:2].remove_labels("ner")
    assert [span.text for span in labelled.get_spans("ner")] == ["Oslo"]
    labelled.remove_labels("ner")
    assert not labelled.has_label("ner") and labelled.has_label("guess")


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        lambda sentence: pickle.loads(pickle.dumps(sentence)),
        lambda sentence: Sentence.from_dict(json.loads(json.dumps(sentence.to_dict()))),
    ],
)
def test_copies_are_equal_and_independent(labelled, duplicate):
    twin = duplicate(labelled)
    assert twin.to_dict() == labelled.to_dict() and twin[0].start == 10
    twin[0:2].add_label("ner", "ORG")
    assert len(labelled[0:2].labels) == 1


def test_keeping_one_sentence_frees_the_others():
    kept, other = Document("Mira left. Jon came.").sentences
    reference = weakref.ref(other)
    del other
    gc.collect()
    assert reference() is None and kept.text == "Mira left."


def test_notebook_view_escapes_text_and_labels():
    document = Document("<script>x</script> Oslo")
    document.sentences[0][-1:].add_label("ner", "<i>")
    for html in (document._repr_html_(), document.sentences[0]._repr_html_()):
        assert "<script>" not in html and "&lt;i&gt;" in html


def test_dictionary():
    dictionary = Dictionary()
    assert (
        dictionary.add_item("a"),
        dictionary.add_item("a"),
        dictionary.get_idx_for_item("b"),
    ) == (1, 1, 0)
    with pytest.raises(IndexError):
        Dictionary(add_unk=False).get_idx_for_item("a")
    assert {"é", "Ł", "—", "\n"} <= set(Dictionary.load("chars").get_items())


def test_flairs_sentence_methods(labelled):
    assert [labelled.get_token(idx) for idx in (0, 1, 6)] == [None, labelled[0], None]
    assert Sentence(" Hi,\nOslo. ", language_code="en").to_plain_string() == "Hi, Oslo."
    labelled[2].add_label("pos", "VERB")
    assert labelled.to_dict(tag_type="pos")["entities"] == []
    layers = labelled.annotation_layers
    assert {name: [label.value for label in layers[name]] for name in layers} == {
        "ner": ["PER", "LOC"],
        "pos": ["VERB"],
    }
    labelled.add_label(typename="topic", value="travel")
    assert labelled.get_label(label_type="topic").value == "travel"
    assert labelled.get_spans(label_type="ner")[0] == labelled.get_span(0, 2)
    with pytest.raises(TypeError, match="a layer and a value"):
        labelled.add_label("PER")
