import pickle
import random
import re

import pytest

from stackner import CorpusError, RegexpTagger, Rules, Sentence, load
from stackner.cli import main
from stackner.rules import FINDERS, patterns


def found(rules, text):
    spans = rules.tag(text).get_spans("ner")
    assert all(text[span.start : span.end] == span.text and span.score == 1 for span in spans)
    return [(span.text, span.tag) for span in spans]


def texts(rules, text):
    return [text for text, _ in found(rules, text)]


TERMS = ["Nimbus Pro", "X200", "Johnson & Johnson", "Renée's", ".NET", "C++", "Don", "北京", "Mk 2"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Nimbus  Pro, Nimbus\xa0Pro", ["Nimbus  Pro", "Nimbus\xa0Pro"]),
        ("Nimbus\r\n  Pro\nNimbus\tPro", ["Nimbus\r\n  Pro", "Nimbus\tPro"]),
        ("Nimbus\n\nPro <td>Nimbus</td><td>Pro</td>", []),
        ("Nimbus <b>Pro</b> <p id='X200'> X2\u200b00", ["Nimbus <b>Pro", "X2\u200b00"]),
        ("An X200-based _X200_ X200's", ["X200"] * 3),
        ("X2000 AX200 X200_old x200 Nimbus Proof Don't Mk 2.5", []),
        ("Johnson &amp; Johnson, Rene\u0301e’s", ["Johnson &amp; Johnson", "Rene\u0301e’s"]),
        ("C++ and .NET, not a.NET. NET", ["C++", ".NET"]),
        ("我住在北京。", ["北京"]),
    ],
)
def test_terms_match_whole_words(text, expected):
    assert texts(Rules(terms={"X": TERMS}), text) == expected


def test_ignore_case():
    rules = Rules({"A": "Weiße Rose"}, {"B": r"t-\d+"}, ignore_case=True)
    assert found(rules, "WEISSE ROSE T-1") == [("WEISSE ROSE", "A"), ("T-1", "B")]


def test_matches_are_those_of_a_brute_force_search():
    rng = random.Random(0)
    for _ in range(500):
        terms = {" ".join(rng.choices("abc", k=rng.randrange(1, 4))) for _ in range(4)}
        text = "".join(word + rng.choice(" \n") for word in rng.choices([*"abcd", "ab"], k=12))
        every = [
            (start, end)
            for start in range(len(text))
            for end in range(start + 1, len(text))
            if text[start:end].replace("\n", " ") in terms
            and (" " + text)[start].isspace()
            and text[end].isspace()
        ]
        expected = []
        for start, end in sorted(every, key=lambda at: (at[0] - at[1], at[0])):
            if all(end <= other[0] or other[1] <= start for other in expected):
                expected.append((start, end))
        spans = Rules({"X": terms}).tag(text).get_spans()
        assert [(span.start, span.end) for span in spans] == sorted(expected), (terms, text)


def test_patterns_may_cut_tokens_and_sentences():
    rules = Rules(patterns={"T": [r"T-\d{5}", re.compile(r" one\. two ", re.I), "z*"]})
    assert texts(rules, "Ref:XT-123456 is one. Two <a id='T-00001'>") == [
        "T-12345",
        "one. Two",
        "T-00001",
    ]


FOUND = {
    "EMAIL": ["lena.fischer+x@mail.example.co.uk", "o'neil@example.com", "jörg@müller.de"],
    "URL": ["https://example.org/a_(b)?c=1&d=2", "www.example.no", "example.com/help", "bit.ly/x"],
    "PHONE": [
        *["+47 22 12 34 56", "+44 (0)20 7946 0958", "+14155552671", "+1 555 123 4567"],
        *[
            "(415) 555-2671",
            "415.555.2671 x12",
            "1-800-555-0199",
            "020 7946 0958",
            "06 12 34 56 78",
        ],
    ],
    "IP": ["192.168.0.1", "2001:db8::1", "::ffff:10.0.0.1"],
    "IBAN": ["DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432", "no93 8601 1117 947"],
    "CARD": ["4111 1111 1111 1111", "5500-0000-0000-0004", "3782 822463 10005", "4111111111111111"],
}
EVERY_FINDER = Rules(find=FINDERS)


@pytest.mark.parametrize(("label", "value"), [(k, v) for k in FOUND for v in FOUND[k]])
def test_finders(label, value):
    for form in ("{}", "Use {}.", "Use ({}), and", "**{}** 10 times", '<a title="{}">x</a>'):
        assert found(EVERY_FINDER, form.format(value)) == [(value, label)], form


def test_finders_leave_other_figures_alone():
    others = (
        "2024-01-15, 01.02.2024 10:30:15, 1990-1995, order 12345678, $1,234,567.89, 02134-1234, "
        "978-3-16-148410-0, 100 200 3000, 3.14159265358, 999.1.1.1, 1.2.3.4.5, a::b, Amazon.com, "
        "00:1a:2b:3c:4d:5e, DE89 3704 0044 0532 0130 01, 4111-1111-1111-1112, a.txt, @lena, "
        "call 2024-01-15"
    )
    assert found(EVERY_FINDER, others) == []


def test_finders_read_the_surroundings():
    text = "Call me on 22 12 34 56 or lena&#64;example.com.Thanks\n+47 22 12\n34 56"
    assert texts(EVERY_FINDER, text) == ["22 12 34 56", "lena&#64;example.com", "+47 22 12\n34 56"]
    assert found(Rules(find="ip_address"), "At 10.0.0.1:80") == [("10.0.0.1", "IP_ADDRESS")]


def test_predict_splits_tokens_and_keeps_other_labels():
    sentence, rules = Sentence("An X200-based kit from Oslo"), Rules({"PRODUCT": ["X200"]})
    sentence[1].add_label("pos", "ADJ")
    sentence[1:3].add_label("gold", "ITEM")
    sentence[4:5].add_label("gold", "LOC")
    assert rules.mark_sentence(sentence, may_split=False) == [(1, 2, "PRODUCT")]
    pickle.loads(pickle.dumps(rules)).predict(sentence)
    assert [token.text for token in sentence] == ["An", "X200", "-based", "kit", "from", "Oslo"]
    assert [label.shortstring for label in sentence.get_labels("pos")] == [
        '"X200"/ADJ',
        '"-based"/ADJ',
    ]
    assert [span.text for span in sentence.get_spans()] == ["X200", "X200-based kit", "Oslo"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,label\nNimbus Pro,PRODUCT\n"Acme, Inc.",ORG\n'),
        ("a.csv", 'Nimbus Pro,PRODUCT\n"Acme, Inc.",ORG'),
        (
            "a.csv",
            "\ufeffNames\r\n\r\nLabel;Text\r\nPRODUCT;Nimbus Pro \r\n;\r\nORG;Acme, Inc.\r\n",
        ),
        ("a.tsv", "text\tregex\tlabel\n\tNimbus \\w+\tPRODUCT\nAcme, Inc.\t\tORG\n"),
        (
            "a.jsonl",
            '{"label": "PRODUCT", "pattern": "Nimbus Pro", "id": "np"}\n\n'
            '{"label": "ORG", "regex": "Acme, \\\\w+\\\\."}\n',
        ),
    ],
)
def test_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert found(Rules.load(tmp_path / name), "text by Acme, Inc. on Nimbus Pro") == [
        ("Acme, Inc.", "ORG"),
        ("Nimbus Pro", "PRODUCT"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\nOslo,LOC\nRome\n", "line 3: 'Rome' has no label"),
        ("a.csv", "text,label\n,LOC\n", "line 2: a rule needs"),
        ("a.csv", "Oslo,LOC\nAcme, Inc.,ORG\n", "line 2: it has 3 columns"),
        ("a.csv", "regex,label\nT-(,T\n", "line 2: 'T-\\(' is not a regular"),
        ("a.csv", "LOC,Oslo\nLOC,Rome\n", "has more labels than names"),
        ("a.csv", "text,label\n", "holds no rules"),
        ("a.jsonl", '\n{"label": "T", "pattern": [{"LOWER": "a"}]}', "line 2: spaCy's token"),
        ("a.jsonl", '{"label": "T", "pattern": "T-\\\\d+"}', "line 1: .* under `regex`"),
        ("a.jsonl", '{"label": "T", "pattern": "a"}\n{"label"', "line 2: not JSON"),
    ],
)
def test_bad_files(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(CorpusError, match=f"{name},? {message}"):
        Rules.load(tmp_path / name)


def test_bad_arguments():
    with pytest.raises(CorpusError, match=r"patterns\['T'\]"):
        Rules(patterns={"T": "("})
    with pytest.raises(CorpusError, match="no name"):
        Rules(terms={"T": [" "]})
    with pytest.raises(ValueError, match="EMAIL, URL"):
        Rules(find=["MAIL"])
    with pytest.raises(TypeError, match="maps each label"):
        Rules(["Oslo"])


def test_a_runaway_pattern_is_stopped(monkeypatch):
    monkeypatch.setattr(patterns, "_SECONDS", 0.05)
    with pytest.raises(CorpusError, match=r"patterns\['T'\].* was stopped"):
        Rules(patterns={"T": r"(a|aa)+$"}).tag("a" * 80 + "!")


def test_regexp_tagger():
    tagger = RegexpTagger([(r'"(.*?)"', "QUOTE", 1), (r"\d+", "NUMBER")])
    (sentence,) = tagger.predict(Sentence('She said "take 5 now".'))
    assert [(span.text, span.tag) for span in sentence.get_spans()] == [
        ("take 5 now", "QUOTE"),
        ("5", "NUMBER"),
    ]
    tagger.remove_labels("QUOTE")
    assert list(tagger.predict([Sentence('"5"')])[0].annotation_layers) == ["NUMBER"]


def test_a_tagger_decodes_around_the_matches():
    tagger, rules = load("ner"), Rules({"PRODUCT": ["X200", "York"]}, find=["EMAIL"])
    text = "Mira Holt sent an X200-based kit from New York to Paris.\nRE: lena@example.com"
    sentence = Sentence(text)
    tagger.predict(sentence, rules=rules)
    for result in (tagger.tag(text, rules=rules), *tagger.pipe([text], rules=rules), sentence):
        spans = result.get_spans("ner")
        assert all(a.end <= b.start for a, b in zip(spans, spans[1:], strict=False))
        assert [(span.text, span.score) for span in spans if span.tag in rules.label_names] == [
            ("X200", 1),
            ("York", 1),
            ("lena@example.com", 1),
        ]
        assert {("Mira Holt", "PER"), ("Paris", "LOC")} <= {(s.text, s.tag) for s in spans}


def test_every_match_becomes_a_span():
    pieces = ["ab", "b", "é", ". A", "\n", "\t", " ", "<p>", '<a b="ab">', "&amp;", "\u200b", "-"]
    rng = random.Random(1)
    for _ in range(1500):
        text = "".join(rng.choices(pieces, k=10))
        rules = Rules({"T": "ab"}, {"P": rng.choice(["b.?", "b..", "a", r"\s*A\W*"])})
        expected = rules.matches(text)
        sentence = Sentence(text)
        rules.predict(sentence)
        for result in (rules.tag(text), sentence):
            for span, (start, end, label) in zip(result.get_spans(), expected, strict=True):
                assert start <= span.start < span.end <= end and span.tag == label
                if not set(text) & set("<&\u200b"):  # a span leaves out markup at its edges
                    assert (span.start, span.end) == (start, end), text


def test_the_command_line_scores_a_model_with_rules(tmp_path, capsys):
    (gold := tmp_path / "gold.conll").write_text("write O\nto O\na@example.org B-EMAIL\n")
    assert main(["evaluate", str(gold), "--find", "EMAIL"]) == 0
    assert re.search(r"EMAIL +1.0000 +1.0000", capsys.readouterr().out)
