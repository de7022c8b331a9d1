import json
import random
from collections import Counter

import pytest

from stackner import CorpusError, Sentence, StacknerError, read_sentences, write_sentences
from stackner.cli import main

TEXT = "Mira Holt left Oslo"
WORDS, TAGS = TEXT.split(), ["B-PER", "I-PER", "O", "B-LOC"]
MARKS = [(0, 9, "PER"), (15, 19, "LOC")]
EXPECTED = [("Mira Holt", "PER"), ("Oslo", "LOC")]


def rows(pattern):
    return "".join(
        pattern.format(i=i, w=w, t=t) + "\n"
        for i, (w, t) in enumerate(zip(WORDS, TAGS, strict=True), 1)
    )


def studio(text, values):
    results = [{"type": "labels", "value": value} for value in values]
    return json.dumps([{"data": {"body": text}, "annotations": [{"result": results}]}], indent=1)


FILES = {
    "plain.txt": rows("{w} {t}"),
    "conll03.txt": rows("{w} NNP I-NP {t}"),
    "numbered.tsv": "# text = x\n" + rows("{i}\t{w}\t{t}\tO"),
    "tags-first.bio": rows("{t}\t{w}"),
    "titled.txt": "My corpus of May\nToken Label\n" + rows("{w} {t}"),
    "bare.txt": "Mira PER\nHolt PER\nleft O\nOslo LOC\n\nit O\nis O\nso O\nold O\n",
    "names.conllu": rows("{i}\t{w}\t_\tX\t_\t_\t0\t_\t_\tNER={t}"),
    "kaggle.csv": "Sentence #,Word,POS,Tag\nSentence: 1" + rows(",{w},X,{t}"),
    "european.csv": "sep=;\nExport\nTAG;TOKEN;sentence_id\n" + rows("{t};{w};7\n;;"),
    "headless.csv": rows('"{w}","{t}"'),
    "tabs.tsv": "word\tner\n" + rows("{w}\t{t}"),
    "doccano.jsonl": json.dumps({"text": TEXT, "label": MARKS}),
    "spaced.csv": "word, tag\n" + rows('"{w}", "{t}"'),
    "pandas.jsonl": json.dumps({"text": TEXT, "label": [(a / 1, str(b), c) for a, b, c in MARKS]}),
    "entities.jsonl": json.dumps(
        {
            "text": TEXT,
            "entities": [{"start_offset": a, "end_offset": b, "label": c} for a, b, c in MARKS],
        }
    ),
    "prodigy.jsonl": "\n".join(
        json.dumps(
            {
                "text": TEXT,
                "answer": answer,
                "spans": [{"start": a, "end": b, "label": c} for a, b, c in MARKS],
            }
        )
        for answer in ("accept", "reject")
    ),
    "spacy.json": json.dumps([[TEXT, {"entities": MARKS}]]),
    "tokens.jsonl": json.dumps({"tokens": WORDS, "ner_tags": TAGS}),
    "studio.json": studio(TEXT, [{"start": a, "end": b, "labels": [c]} for a, b, c in MARKS]),
    "emoji.json": studio(
        f"😀 {TEXT}",
        [{"start": a + 3, "end": b + 3, "text": TEXT[a:b], "labels": [c]} for a, b, c in MARKS],
    ),
}


def names(sentences):
    return [
        (span.text, label.value)
        for each in sentences
        for span in each.get_spans("ner")
        for label in span.labels
    ]


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_text(content, encoding="utf-8", newline="")
    return read_sentences(tmp_path / name, **options)


@pytest.mark.parametrize("is_from_windows", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_spans(name, is_from_windows, tmp_path):
    content = (
        "\ufeff" + FILES[name].replace("\n", "\r\n") + "\r\n\r\n"
        if is_from_windows
        else FILES[name]
    )
    assert names(read(tmp_path, name, content)) == EXPECTED


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_brat(line_end, tmp_path):
    (tmp_path / "a.txt").write_text(f"Title{line_end * 2}{TEXT}", newline="")
    (tmp_path / "annotation.conf").write_text("[entities]")
    (tmp_path / "a.ann").write_text("T1\tPER 7 16\tMira Holt\nA1\tX T1\nT2\tLOC 22 26\tOslo\n")
    sentences = read_sentences(tmp_path)
    assert len(sentences) == 2 and names(sentences) == EXPECTED


def test_offsets_split_tokens_and_hold_sentences_together(tmp_path):
    record = {
        "text": "An Oslo-based firm. Yahoo! News rose.",
        "label": [[3, 7, "LOC"], [20, 32, "ORG"]],
    }
    first, second = read(tmp_path, "a.jsonl", json.dumps(record))
    assert first.words == ["An", "Oslo", "-based", "firm", "."]
    assert [(span.text, span.start) for span in second.get_spans()] == [("Yahoo! News", 20)]


def test_a_spreadsheet_with_no_breaks_is_cut_at_stops(tmp_path):
    content = "word,tag\nYahoo,B-ORG\n!,I-ORG\nrose,O\n.,O\nOslo,B-LOC\n"
    sentences = read(tmp_path, "a.csv", content)
    assert [each.text for each in sentences] == ["Yahoo ! rose .", "Oslo"]


def test_a_short_table_of_texts_is_not_read_as_tokens(tmp_path):
    sentences = read(tmp_path, "a.csv", 'text,label\n"Good, very",pos\nBad one,neg\n')
    assert [(each.text, each.tag) for each in sentences] == [
        ("Good, very", "pos"),
        ("Bad one", "neg"),
    ]


def test_numbered_tags_need_names(tmp_path):
    content = json.dumps({"tokens": WORDS, "ner_tags": [1, 2, 0, 3]})
    assert (
        names(read(tmp_path, "a.jsonl", content, tag_names=["O", "B-PER", "I-PER", "B-LOC"]))
        == EXPECTED
    )
    with pytest.raises(CorpusError, match="tag_names"):
        read(tmp_path, "a.jsonl", content)


def test_conllu_has_syntactic_words(tmp_path):
    lines = [
        "1-2\tdon't\t_\t_",
        "1\tdo\t_\tAUX",
        "2\tn't\t_\tPART",
        "2.1\tx\t_\tX",
        "3\tgo\t_\tVERB",
    ]
    (sentence,) = read(
        tmp_path, "a", "".join(line + "\t_" * 6 + "\n" for line in lines), format="conllu"
    )
    assert sentence.text == "don't go"
    assert [token.get_label("upos").value for token in sentence] == ["AUX", "PART", "VERB"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"text": "a", "label": []}\n{"text": "b', "line 2.*not JSON"),
        ("a.jsonl", '{"text": "ab", "label": [[1, 9, "X"]]}', "line 1.*not inside"),
        (
            "a.jsonl",
            '\n{"text": "a b", "spans": [{"start": 0, "end": 1, "text": "b", "label": "X"}]}',
            "line 2.*covers 'a'",
        ),
        ("a.jsonl", '{"tokens": ["a"], "tags": []}', "line 1.*one tag for each"),
        ("a.jsonl", '{"text": "a", "things": [[0, 1, "X"]]}', "no record has labels"),
        ("a.json", '[{"text": "a", "label": []},\n', "cut short"),
        ("a.csv", "word,tag\nMira,B-PER\n,,O\n", "line 3.*3 columns"),
        ("a.csv", 'word,tag\nMira,B-PER\n",O\n', "line 3.*quotes"),
        ("a.csv", "tweet,mood\nFine day,good\nRain,bad\n", "line 1.*columns are unclear"),
        ("a.jsonl", '{"text": "ab", "label": [[0.5, 1, "X"]]}', "line 1.*whole number"),
        (
            "a.jsonl",
            '{"text": " b", "spans": [], '
            '"tokens": [{"start": 0, "end": 1, "label": "X"}, {"start": 1, "end": 2}]}',
            "line 1.*cannot be read",
        ),
        ("a.txt", "Mira B-PER\n\nleft\0 O\n", "line 3"),
        ("a.txt", "Mira B-PER\nleft 0\n", "line 2"),
    ],
)
def test_a_mistake_names_its_line(name, content, message, tmp_path):
    with pytest.raises(CorpusError, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize("suffix", [".conll", ".jsonl", ".jsonl.gz"])
def test_nothing_is_lost_in_writing(suffix, tmp_path):
    rng = random.Random(0)
    for _ in range(60):
        sentences = []
        for _ in range(rng.randint(1, 4)):
            words = rng.choices(
                ["#", "New York", '"', ",", "1", "Zoë", "a", "{", "word"], k=rng.randint(1, 6)
            )
            sentences.append(sentence := Sentence(words))
            sentence.layers["ner"] = {}
            for kind in rng.sample(["A", "b", "Two words"], rng.randint(1, 3)):
                first = rng.randrange(len(words))
                sentence[first : rng.randint(first + 1, len(words))].add_label("ner", kind)
        write_sentences(sentences, tmp_path / f"out{suffix}")
        back = read_sentences(tmp_path / f"out{suffix}")
        assert [each.words for each in back] == [each.words for each in sentences]
        assert sorted(names(back)) == sorted(names(sentences))


@pytest.mark.parametrize("name", FILES)
def test_damage_gives_a_result_or_a_clear_error(name, tmp_path):
    rng, content = random.Random(name), FILES[name].encode()
    for _ in range(150):
        at = rng.randrange(len(content))
        junk = rng.choice(
            [b"", b"\xff", b"\0", b"\r", b"null", b"-1", b"[]", *map(str.encode, '\n\t ",:{}[]9#')]
        )
        (tmp_path / name).write_bytes(
            content[:at] + junk + content[at + rng.choice([0, 1, 4, 999]) :]
        )
        try:
            sentences = read_sentences(tmp_path / name)
        except StacknerError as error:
            assert name in str(error)
        else:
            assert all(t.text == each.words[t.idx - 1] for each in sentences for t in each)


@pytest.mark.parametrize(
    ("path", "spans"),
    [
        ("formats/brat", 109),
        ("formats/label-studio/export.json", 103),
        ("formats/label-studio/export.head.conll", 219),
        ("formats/prodigy", 39),
        ("formats/doccano", 9),
        ("uner-ewt/en_ewt-ud-dev.iob2", 966),
        ("conll03/eng.testa", 5942),
    ],
)
def test_real_exports_convert_without_loss(path, spans, shared_data, tmp_path):
    found = names(read_sentences(shared_data / path))
    assert len(found) == spans
    for name in ("out.conll", "out.jsonl"):
        assert main(["convert", str(shared_data / path), "-o", str(tmp_path / name)]) == 0
        back = names(read_sentences(tmp_path / name))
        assert Counter((t.replace(" ", ""), k) for t, k in back) == Counter(
            ("".join(t.split()), k) for t, k in found
        )
