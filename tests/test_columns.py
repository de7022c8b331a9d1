import re

import pytest

from stackner import CONLL_03, ColumnCorpus, CorpusError, NotFoundError
from stackner.datasets.columns import read_columns

CLEAN = "Mira B-PER\nHolt I-PER\nleft O\n\nin O\nOslo B-LOC\n"


@pytest.fixture
def read(tmp_path):
    def read(content, columns=None, **options):
        (tmp_path / "data.txt").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return read_columns(tmp_path / "data.txt", columns or {0: "text", 1: "ner"}, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", " \n  ").rstrip(),
        "\n\n" + CLEAN.replace("\n\n", "\n\n \t\n\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "\t", 4),
        CLEAN.replace(" ", "    "),
        re.sub(r"\S+", r'"\g<0>"', CLEAN),
        "# sent_id = 1\n# comment\n" + CLEAN.replace("\n\n", "\n\n# text = in Oslo\n"),
        "-DOCSTART- O\n\n" + CLEAN.replace("\n\n", "\n-DOCSTART- -X- -X- O\n"),
        CLEAN.replace("B-", "I-"),
        CLEAN.replace("I-", "E-").replace("B-LOC", "S-LOC"),
        CLEAN.replace("I-", "L-").replace("B-LOC", "U-LOC"),
        CLEAN.replace("B-PER", "b-per").replace("B-LOC", "b-loc").replace(" O\n", " o\n"),
    ],
)
def test_the_same_as_the_clean_file(read, content):
    assert list(map(str, read(content))) == [
        'Sentence[3]: "Mira Holt left" → ["Mira Holt"/PER]',
        'Sentence[2]: "in Oslo" → ["Oslo"/LOC]',
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("Mira B-PER\nis O\n# O\n1 O\n", ["Mira", "is", "#", "1"]),
        ("# O\n1 O\nMira B-PER\n", ["#", "1", "Mira"]),
        ("#oslo B-LOC\nrocks O\n", ["#oslo", "rocks"]),
        ("Mira\tB-PER\nNew York\tB-LOC\n", ["Mira", "New York"]),
        ("10\xa0000 O\n", ["10\xa0000"]),
    ],
)
def test_odd_tokens(read, content, words):
    assert [sentence.words for sentence in read(content)] == [words]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Mira B-PER\nleft\nOslo B-LOC\n", "line 2.*1 columns"),
        ("Mira\tB-PER\nleft\t\nOslo\tB-LOC\n", "line 2"),
        ("Mira B-PER\nleft 0\nfor 0\n", "line 2.*letter O"),
        ("Mira B-PER\nwool B-Fabric Type\n", "line 2.*3 columns"),
        ("B-PER Mira\nO left\n", "holds tags, not words"),
        ("Mira\nleft\n", "has 1 column,"),
        ("a O\nMalmö B-LOC\n".encode("latin-1"), "line 2.*`encoding`"),
    ],
)
def test_errors_name_the_file_and_line(read, content, message):
    with pytest.raises(CorpusError, match=f"data.txt.*{message}"):
        read(content)


def test_encoding_documents_and_token_labels(read):
    content = "Malmö N\n\n-DOCSTART-\nis V\n".encode("latin-1")
    sentences = read(content, {0: "text", 1: "pos"}, encoding="latin-1")
    assert [(s.text, s[0].tag, s.starts_document) for s in sentences] == [
        ("Malmö", "N", False),
        ("is", "V", True),
    ]


def test_finding_and_splitting_files(tmp_path, caplog):
    with pytest.raises(NotFoundError, match="missing.txt"):
        ColumnCorpus(tmp_path, {0: "text"}, train_file="missing.txt")
    (tmp_path / "train.txt").write_text("".join(f"w{index} O\n\n" for index in range(50)))
    (tmp_path / "train_old.txt").write_text("old O\n")
    (tmp_path / "training.log").touch()
    first = ColumnCorpus(tmp_path, {0: "text", 1: "ner"})
    assert str(first) == "Corpus: 40 train + 5 dev + 5 test sentences" and len(caplog.records) == 1
    assert len({sentence.text for sentence in first.get_all_sentences()}) == 50
    assert str(ColumnCorpus(tmp_path, {0: "text"}).dev) == str(first.dev)
    assert len(first.downsample(0.5).train) == 20
    (tmp_path / "train.conll").touch()
    with pytest.raises(CorpusError, match="train.conll, train.txt"):
        ColumnCorpus(tmp_path, {0: "text"})


def test_conll_03_has_its_published_counts(shared_data):
    statistics = CONLL_03(shared_data / "conll03").obtain_statistics("ner")
    assert [split["sentences"] for split in statistics.values()] == [14_041, 3_250, 3_453]
    assert statistics["test"]["labels"]["ner"] == {
        "LOC": 1668,
        "ORG": 1661,
        "PER": 1617,
        "MISC": 702,
    }
