"""Text as people write it: lists, wrapped prose, tables, markup and missing spaces."""

import random
import textwrap

import pytest

from stackner import Document, Sentence, SentenceSplitter, load
from stackner.splitter import NewlineSentenceSplitter
from stackner.text.layout import wrapped_lines
from stackner.text.normalize import normalize_words
from stackner.text.tokenizer import is_address
from stackner.tokenization import SegtokTokenizer, SpaceTokenizer

PROSE = (
    "The governor of the Bank of England met Lena Fischer in New York on Monday. Tomas Berg, who "
    "leads Nordic Wind Power, told the Wall Street Journal that the talks had gone well. Mira Holt "
    "disagreed. She flew to San Francisco with Dr. Anna Maria Lund and spoke to General Electric "
    "about the price of turbines, which has doubled since the World Trade Organization ruled."
)


def read(text, **options):
    """What a model reads: tokens between spaces, and sentences between bars."""
    document = Document(text, **options)
    assert all(text[t.start : t.end] == t.text for each in document.sentences for t in each)
    return " ‖ ".join(" ".join(normalize_words(each.words)) for each in document.sentences)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("In #Chicago. Thanks @Microsoft.", "In # Chicago . ‖ Thanks @ Microsoft ."),
        ("_Lena Fischer_ in __Oslo__ snake_case", "_ Lena Fischer _ in __ Oslo __ snake_case"),
        ("**Oslo**'s `Bergen`", "** Oslo ** 's ` Bergen `"),
        ("Johnson &amp; Johnson in New&nbsp;York", "Johnson & Johnson in New York"),
        ("AT&amp;T, Ren&eacute;e&#8217;s Os&shy;lo &nope;", "AT&T , Renée 's Oslo & nope ;"),
        ("&lt;b&gt; &amp;lt; http://a.org/?a=1&copy=2", "< b > & lt ; http://a.org/?a=1&copy=2"),
        ('<ul class="post"><li>Oslo</li><li>Rome</li></ul>', "Oslo ‖ Rome"),
        ("<TD>Lena</TD><TD>Tomas <a href='/x?a>b'>Berg</a>'s</TD>", "Lena ‖ Tomas Berg 's"),
        ("<!DOCTYPE html><style>p {}</style><script>a<b</script>Oslo<!-- <p>Rome -->", "Oslo"),
        (
            "<p>We met Lena\n  Fischer.</p><pre>Oslo\nRome</pre>",
            "We met Lena Fischer . ‖ Oslo ‖ Rome",
        ),
        ("<li><a>Oslo</a>\n<a>Rome</a></li>", "Oslo ‖ Rome"),
        ("[Oslo](/wiki/Oslo) ![Rome](img/Rome.png)", "[ Oslo ] ! [ Rome ]"),
        ("Hauptstr. 5, Tel. +49 30, 5 min. later", "Hauptstr . 5 , Tel . +49 30 , 5 min . later"),
        ('Acme Inc. "It is," he said', 'Acme Inc. ‖ " It is , " he said'),
        ("We visited New\nYork last year.", "We visited New York last year ."),
        ("Today we spoke with Mira\nHolt about it.", "Today we spoke with Mira Holt about it ."),
        ("<city>Oslo</city><city>Rome</city>", "Oslo ‖ Rome"),
        ("a<b and c>d List<String> <l@x.com>", "a < b and c > d List < String > < l@x.com >"),
        ("We flew to Oslo.then we left.", "We flew to Oslo . ‖ then we left ."),
        ("It was clean.My wife liked it.", "It was clean . ‖ My wife liked it ."),
        ("Great phone!Battery lasts.", "Great phone ! ‖ Battery lasts ."),
        ("Amazon.com, Node.js, finn.no, a.pdf", "Amazon.com , Node.js , finn.no , a.pdf"),
        ("Use java.util.List", "Use java . util . List"),
        ("Berg et al. (2019) found none.", "Berg et al. ( 2019 ) found none ."),
        ("By Eq. 3 Apt. 4 costs Rs. 500", "By Eq. 3 Apt. 4 costs Rs. 500"),
        (
            "Am 3. Oktober kam Dr. Müller, z. B. mit der Fa. Bosch.",
            "Am 3 . Oktober kam Dr. Müller , z. B. mit der Fa. Bosch .",
        ),
        ("The capital.[1][2] It lies", "The capital . [ 1 ] [ 2 ] ‖ It lies"),
        ("The capital.¹ It lies", "The capital . ¹ ‖ It lies"),
        ("The capital.<sup>1</sup> It lies", "The capital . 1 ‖ It lies"),
        ("**The capital.** It lies", "** The capital . ** ‖ It lies"),
        ("The capital.<br />It lies", "The capital . ‖ It lies"),
        ("We left at 5 p.m. Nobody was in.", "We left at 5 p.m. ‖ Nobody was in ."),
        ("We left at 5 p.m. Monday", "We left at 5 p.m. Monday"),
        ("Fine! :) We left", "Fine ! : ) ‖ We left"),
        ("Steps:\n1. Open the box\n2. Plug it in", "Steps : ‖ 1 . Open the box ‖ 2 . Plug it in"),
        ("- see the\n- Oslo office\n•\tRome", "- see the ‖ - Oslo office ‖ • Rome"),
        ("Lena Fischer\tTomas Berg\tOslo", "Lena Fischer ‖ Tomas Berg ‖ Oslo"),
        ("| Lena | Oslo |\n| Tomas | Rome |", "| Lena | ‖ Oslo | ‖ | Tomas | ‖ Rome |"),
        ("Lena Holt  Oslo\nJon Berg   Rome", "Lena Holt ‖ Oslo ‖ Jon Berg ‖ Rome"),
        ("Lena  Holt left.  Jon came", "Lena Holt left . ‖ Jon came"),
        ("> I went to the Bank of\n> England.", "I went to the Bank of England ."),
    ],
)
def test_what_a_model_reads(text, expected):
    assert read(text) == expected


APART = [
    "London\nParis\nBerlin",
    "london\nparis\nberlin",
    "Google\neBay\nBoeing",
    "Senior Vice President of Global Marketing and Sales\nAcme Inc.",
    "Thanks for all your help Tomas\nLena will call.",
    "Hi Tomas\nLena asked me to write.",
    "Dear Tomas,\nLena asked me to write to you about the offer that we discussed.",
    "Best regards,\nLena Fischer\nSenior Vice President, Global Marketing and Sales\nAcme Corp"
    "\n12 Main Street\nOslo\nlena@example.com",
    "From: Lena Fischer\nTo: Tomas Berg\nSubject: Our meeting with the sales team in Oslo"
    "\nMira asked me to write.",
    "Apple unveils a new phone at its event in California\nMicrosoft buys a stake in a French lab"
    "\nBoeing delays its deliveries to Qatar Airways",
    "# A long heading about our new offices in Oslo\nLena Fischer opened them.",
    "just landed in oslo and it is raining again\nlena says hi\nwho wants to get dinner tonight",
    "Lena Fischer left Oslo on Monday to see her family.\n" * 9 + "Tomas Berg stayed.",
]


@pytest.mark.parametrize("text", APART)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\u2028"])
def test_lines_that_stand_apart(text, line_end):
    lines = text.split("\n")
    assert [each.text for each in Document(line_end.join(lines)).sentences] == lines
    assert not any(wrapped_lines(lines))


@pytest.mark.parametrize("indent", ["", "    ", "> "])
def test_wrapping_changes_nothing(indent):
    for width in range(30, 121):
        lines = textwrap.wrap(PROSE, width, initial_indent=indent, subsequent_indent=indent)
        assert read("\n".join(lines)) == read(PROSE), width
        flags = [False, False, *[True] * (len(lines) - 1), False]
        assert wrapped_lines(["A title", "", *lines]) == flags, width


def test_split_hyphens():
    cut = "Munich-based 1990-1995 and/or U.S.-led 500-1000"
    assert read(cut, tokenization="split-hyphens") == (
        "Munich - based 1990 - 1995 and / or U.S. - led 500 - 1000"
    )
    whole = (
        "e-mail co-founder 2024-01-15 1/2/2024 713-853-1234 555-0199 a-b@c-d.org www.a-b.org/c-d"
    )
    assert read(whole, tokenization="split-hyphens") == whole
    assert read("Oslo-based", split=False, tokenization="split-hyphens") == "Oslo - based"
    with pytest.raises(ValueError, match="split-hyphens"):
        SentenceSplitter(tokenization="ud")


def test_addresses():
    assert all(map(is_address, ["lena.f@example.com", "https://a.org", "www.a.no", "bbc.com/news"]))
    assert not any(map(is_address, ["Amazon.com", "U.S.", "@", "3.5/4"]))


def test_kept_ranges_become_whole_tokens_of_one_sentence():
    pieces = ["Oslo", "-", "Rome", ". ", "\n", "\t", " ", "<p>", '<a href="x">', "&amp;", "The "]
    rng = random.Random(0)
    for _ in range(1500):
        text = "".join(rng.choices(pieces, k=12))
        ranges = [sorted(rng.sample(range(len(text) + 1), 2)) for _ in range(rng.randrange(1, 4))]
        sentences = SentenceSplitter().split(text, keep=[tuple(each) for each in ranges])
        tokens = [token for sentence in sentences for token in sentence]
        assert all(a.end <= b.start for a, b in zip(tokens, tokens[1:], strict=False)), text
        for start, end in ranges:
            inside = [token for token in tokens if token.start < end and token.end > start]
            assert all(start <= token.start and token.end <= end for token in inside)
            assert len({id(token.sentence) for token in inside}) == bool(text[start:end].strip())


def test_flairs_tokenizers_and_splitters():
    assert Sentence("Hi, Oslo.", SpaceTokenizer()).words == ["Hi,", "Oslo."]
    assert Sentence("<b>b</b>.", SegtokTokenizer()).starts == [3, 8]
    lines = NewlineSentenceSplitter().split("He left. I saw the\n\nBank of\nEngland")
    assert [(s.text, s.start_position) for s in lines] == [
        ("He left. I saw the", 0),
        ("Bank of", 20),
        ("England", 28),
    ]
    spaced = SentenceSplitter(SpaceTokenizer()).split("Dr. Holt left. Jon came.")
    assert [each.words for each in spaced] == [["Dr.", "Holt", "left."], ["Jon", "came."]]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("London\nParis\nBerlin", ["London", "Paris", "Berlin"]),
        ("Lena Fischer\tTomas Berg\tOslo", ["Lena Fischer", "Tomas Berg", "Oslo"]),
        ("We landed in #Chicago.", ["Chicago"]),
        ("_Lena Fischer_ in __Oslo__", ["Lena Fischer", "Oslo"]),
        ("Johnson &amp; Johnson in New&nbsp;York", ["Johnson &amp; Johnson", "New&nbsp;York"]),
        ('<ul class="post"><li>Oslo</li></ul>', ["Oslo"]),
        ("We flew to Oslo.then we left.", ["Oslo"]),
        ("Write to lena.fischer@example.com", []),
    ],
)
def test_names_in_text_as_people_write_it(tagger, text, names):
    assert [span.text for span in tagger.tag(text).get_spans()] == names


@pytest.fixture(scope="module")
def tagger():
    return load("ner")
