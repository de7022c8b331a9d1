"""What labelling tools and spreadsheets really export, and what is written for them."""

import csv
import io
import json
import random
from pathlib import Path

import pytest
from test_annotation_files import EXPECTED, MARKS, TAGS, TEXT, WORDS, names, read

from stackner import CorpusError, Document, read_sentences
from stackner.cli import main
from stackner.data.context import documents_of
from stackner.datasets.writing import doccano_record, label_studio_task

EXPORTS = Path(__file__).parent / "annotations"
LENA = [("Lena Fischer", "PER"), ("Oslo", "LOC")]
SPANS = [{"start": a, "end": b, "text": TEXT[a:b], "labels": [c]} for a, b, c in MARKS]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(*rows, separator=","):
    csv.writer(out := io.StringIO(), delimiter=separator).writerows(rows)
    return out.getvalue()


def classes(sentences, layer):
    return [[value for value, _ in each.layers[layer].get(None, ())] for each in sentences]


@pytest.mark.parametrize(
    ("file", "first", "count"),
    [
        *(
            (f"{name}.csv", LENA, 24)
            for name in "labelstudio offsets_in_cell entities_in_cell lists_in_cells lists_with_id "
            "spaced_tags sentence_tag_list".split()
        ),
        *((f"{name}.json", LENA, 4) for name in "ner_annotator pairs_bare wrapped".split()),
        ("dataturks.json", LENA, 4),
        ("gliner.json", LENA, 4),
        ("gliner_with_text.json", LENA, 2),
        ("pairs_null.json", LENA, 2),
        ("emoji_shift.jsonl", [("Lena", "PER"), ("Oslo", "LOC")], 2),
        ("emoji_end.jsonl", [("Lena", "PER"), ("Oslo", "LOC")], 2),
        ("untyped_bio.tsv", [("Lena Fischer", "ENTITY")], 12),
        ("underscore_sparse.conll", LENA[:1], 1),
        ("suffix_sparse.conll", LENA[:1], 1),
        ("other.conll", [("Lena Fischer", "PERSON"), ("Oslo", "LOCATION")], 24),
        ("bare_dense.conll", [("Lena Fischer", "PERSON"), ("Oslo", "LOCATION")], 24),
        ("pubtator.txt", [("Asthma", "Disease"), ("eczema", "Disease")], 2),
        ("ls_two_strings.json", EXPECTED[:1], 1),
        ("prodigy_teach.jsonl", EXPECTED, 2),
        ("brat_line_break", [("Mira\nHolt", "PER")], 1),
        ("brat_wrong_fragments", [("north", "LOC"), ("Oslo", "LOC")], 2),
        ("ontonotes.gold_conll", [("Mira Holt", "PERSON"), ("Oslo", "GPE")], 2),
    ],
)
def test_the_spans_are_those_that_a_reader_of_the_file_sees(file, first, count):
    sentences = read_sentences(EXPORTS / file)
    assert names(sentences)[: len(first)] == first and len(names(sentences)) == count
    assert all(file in each.source.file and None not in each.layers["ner"] for each in sentences)
    assert len({each.text for each in sentences}) == len(sentences)


LAYOUTS = {
    "numpy.csv": table(["tokens", "ner_tags"], [str(x).replace(",", "") for x in (WORDS, TAGS)]),
    "spacy.csv": table(["Text", "Annotations"], [TEXT, {"entities": MARKS}], ["Rain.", ""]),
    "commas.csv": table(["sentence", "word_labels"], [TEXT, ",".join(TAGS)], ["Rain", "O"]),
    "spaced.tsv": table(["tokens", "tags"], [TEXT, " ".join(TAGS)], separator="\t"),
    "bare.csv": table(["text", "labels"], [TEXT, "PER PER O LOC"]),
    "both.csv": table(["text", "label", "entities"], [TEXT, "news", MARKS], separator=";"),
    "studio.csv": table(["id", "body", "names"], [1, TEXT, json.dumps(SPANS)]),
    "studio-min.json": json.dumps([{"title": "A note", "body": TEXT, "names": SPANS}]),
    "quoted-list.jsonl": lines({"text": TEXT, "label": str(MARKS)}),
    "label-first.jsonl": lines({"text": TEXT, "label": [(c, a, b) for a, b, c in MARKS]}),
    "inclusive.jsonl": lines({"text": TEXT, "label": [(a, b - 1, c) for a, b, c in MARKS]}),
    "bytes.jsonl": lines({"text": f"éé {TEXT}", "label": [(a + 5, b + 5, c) for a, b, c in MARKS]}),
    "token-ranges.json": lines({"tokens": WORDS, "entities": [[0, 2, "PER"], [3, 4, "LOC"]]}),
    "last-tokens.json": lines({"tokens": WORDS, "ner": [[0, 1, "PER"], [3, 3, "LOC"]]}),
    "token-pairs.json": json.dumps([[WORDS, TAGS]]),
    "rasa.json": json.dumps(
        {
            "rasa_nlu_data": {
                "common_examples": [
                    {
                        "text": TEXT,
                        "entities": [
                            {"start": a, "end": b, "value": "x", "entity": c} for a, b, c in MARKS
                        ],
                    }
                ]
            }
        }
    ),
    "span-rows.csv": table(["text", "start", "end", "label"], *[(TEXT, *x) for x in MARKS]),
    "unnamed.csv": table(["id", "body", "label"], ["a1", TEXT, MARKS]),
    "word-pairs.json": json.dumps([list(zip(WORDS, TAGS, strict=True))]),
    "lengths.jsonl": lines(
        {"text": TEXT, "entities": [{"offset": a, "length": b - a, "type": c} for a, b, c in MARKS]}
    ),
    "three.txt": "Mira PER NNP\nHolt PER NNP\nleft O VBD\nOslo LOC NNP\n",
    "wikiann.jsonl": lines({"tokens": WORDS, "ner_tags": TAGS, "spans": ["PER: Mira Holt"]}),
    "middle.txt": "Mira B-PER\nHolt M-PER\nleft O\nOslo S-LOC\n",
    "dotted.txt": "Mira B.PER\nHolt I.PER\nleft O\nOslo B.LOC\n",
    "suffix.csv": "word,tag\nMira,PER_B\nHolt,PER_I\nleft,O\nOslo,LOC_B\n",
    "none.txt": "Mira B-PER\nHolt I-PER\nleft NONE\nOslo B-LOC\n",
    "dash.txt": "Mira PER\nHolt PER\nleft -\nOslo LOC\n",
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_their_siblings(name, tmp_path):
    assert names(read(tmp_path, name, LAYOUTS[name])) == EXPECTED


@pytest.mark.parametrize("name", LAYOUTS)
def test_damage_to_them_gives_a_result_or_a_clear_error(name, tmp_path):
    rng, content = random.Random(name), LAYOUTS[name]
    for _ in range(30):
        at, junk = rng.randrange(len(content)), rng.choice(["", "null", "[]", *'\n ",:{}[]9'])
        try:
            read(tmp_path, name, content[:at] + junk + content[at + rng.choice([0, 1, 4]) :])
        except CorpusError as error:
            assert name in str(error)


def test_a_docbin(tmp_path):
    spacy = pytest.importorskip("spacy")
    document = spacy.tokens.Doc(spacy.vocab.Vocab(), WORDS, ents=TAGS)
    spacy.tokens.DocBin(docs=[document]).to_disk(tmp_path / "train.spacy")
    assert names(read_sentences(tmp_path / "train.spacy")) == EXPECTED
    with pytest.raises(CorpusError, match="not a whole spaCy DocBin"):
        read(tmp_path, "bad.spacy", "text")


def test_score_reads_untyped_tags(capsys):
    assert main(["score", str(EXPORTS / "score_untyped.txt")]) == 0
    assert capsys.readouterr().out.splitlines()[1].endswith("FB1:  66.67")


@pytest.mark.parametrize(
    ("file", "labels"),
    [("ls_choices.json", ["Neutral", "Neutral"]), ("doccano_intent.jsonl", ["travel", "booking"])],
)
def test_classes_beside_spans_have_their_own_layer(file, labels):
    for layer in ("ner", "class"):
        sentences = read_sentences(EXPORTS / file, layer)
        assert [x.value for each in sentences for x in each.get_labels("ner")] == ["PER"]
        assert classes(sentences, "class")[:2] == [[label] for label in labels]
    assert len(sentences) == 2


@pytest.mark.parametrize(("layer", "label"), [("class", "good"), ("topic", "film")])
def test_other_columns_are_not_labels_or_tokens(layer, label, tmp_path):
    row = {"text": "A fine film", "label": "good", "topic": "film", "annotation": "ok", "words": 3}
    for name, content in [("a.csv", table(row, row.values())), ("a.jsonl", lines(row))]:
        (sentence,) = read(tmp_path, name, content, label_type=layer)
        assert len(sentence) == 3 and classes([sentence], layer) == [[label]]


def test_a_reject_is_the_negative_class(tmp_path):
    sentences = read_sentences(EXPORTS / "prodigy_textcat_binary.jsonl", "class")
    assert classes(sentences, "class") == [["SPAM"], ["NOT_SPAM"]]
    answers = [("a", "X", "accept"), ("a", "Y", "accept"), ("b", "X", "reject")]
    answers += [("b", "Y", "accept"), ("c", "X", "reject")]
    content = lines(*(dict(zip(("text", "label", "answer"), x, strict=True)) for x in answers))
    assert classes(read(tmp_path, "a.jsonl", content), "ner") == [["X", "Y"], ["Y"]]


SHIFTED = lines({"text": TEXT + " today", "label": [(a + 1, b + 2, c) for a, b, c in MARKS]})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("ls_url.json", None, "line 1: its text is only the link 's3:"),
        ("webanno.tsv", None, "line 1: this is WebAnno TSV"),
        ("a.csv", table(["text", "label"], *[("A b", n / 7) for n in range(12)]), "12 different"),
        ("a.txt", "__label__[PER] Mira left\n", "line 1.*is a list"),
        ("a.txt", "Mira (PER*\nHolt *)\nleft *\n", "line 1.*is a list"),
        ("a.tsv", f"{TEXT}\t{' '.join(TAGS)}\n", "whole text"),
        ("a.txt", "__label__B-PER,O Mira left\n", "sequence of tags"),
        ("a.tsv", "A fine film\tgood\nA dull film\tbad\n", "whole text"),
        ("a.jsonl", SHIFTED, "line 1: 2 of 2 spans cut a word"),
        ("a.txt", "Mira/B-PER Holt/I-PER\nin/O Oslo/B-LOC\n", "joined to their words"),
        ("a.json", json.dumps([["Mira Holt", "B-PER"], ["left it", "O"]]), "for their class"),
        (
            "a.csv",
            table(["text", "name", "label"], [TEXT, "Holt", "P"], [TEXT, "Oslo", "L"]),
            "recur",
        ),
        ("a.txt", "Mira 1\nleft 0\n", "tag_names"),
        ("a.csv", table(["text", "label"], [TEXT, "[[0, 9, 'PER']"]), "line 2.*not a whole list"),
        ("a.csv", table(["text", "tags"], [TEXT, "B-PER O O"]), "line 2.*3 tags for 4 tokens"),
        ("a.jsonl", lines({"text": TEXT, "entities": ["Oslo"]}), "no offsets"),
        ("a.jsonl", lines({"text": TEXT, "label": {"LOC": ["Oslo"]}}), "no offsets"),
        ("a.jsonl", lines({"text": TEXT, "label": [{"text": "Oslo", "type": "L"}]}), "no offsets"),
        ("a.jsonl", lines({"tokens": WORDS, "ner": [[0, 1, "X"], [2, 3, "X"]]}), "count tokens"),
        ("a.json", json.dumps({x: [{"text": "a"}] for x in ("train", "dev")}), "several lists"),
        (
            "a.json",
            lines(label_studio_task(Document(TEXT)) | {"annotations": []}),
            "nobody has annotated",
        ),
    ],
)
def test_what_cannot_be_meant_is_refused_with_its_cause(name, content, cause, tmp_path):
    with pytest.raises(CorpusError, match=f"{name}.*{cause}"):
        read(tmp_path, name, content) if content else read_sentences(EXPORTS / name)


def test_the_check_can_be_overruled_and_spares_unspaced_scripts(tmp_path):
    assert names(read(tmp_path, "a.jsonl", SHIFTED, check=False))[0] == ("ira Holt l", "PER")
    content = lines(
        *[{"text": text, "label": [[0, 2, "LOC"]]} for text in ("서울에서", "北京很大")]
    )
    assert names(read(tmp_path, "a.jsonl", content)) == [("서울", "LOC"), ("北京", "LOC")]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        (
            "a.jsonl",
            lines({"text": TEXT, "label": MARKS}),
            lines({"text": "a", "label": MARKS[:1]}),
        ),
        ("a.jsonl", lines({"text": TEXT, "label": MARKS}), '{"text": "cut\n'),
        (
            "a.jsonl",
            lines({"tokens": WORDS, "tags": TAGS}),
            lines({"tokens": ["a"], "tags": ["0"]}),
        ),
        ("a.txt", "Mira B-PER\nHolt I-PER\nleft O\nOslo B-LOC\n\n", "Rome B-LOC\nfell\n\n"),
    ],
)
def test_every_bad_record_is_named_and_can_be_skipped(name, good, bad, tmp_path, caplog):
    with pytest.raises(CorpusError, match="--skip-bad-records") as error:
        read(tmp_path, name, (good + bad) * 30)
    assert str(error.value).count(", line ") == 20 and "10 more" in str(error.value)
    assert names(read_sentences(tmp_path / name, skip_bad_records=True)) == EXPECTED * 30
    assert "left out" in caplog.text


def test_the_command_line_skips_bad_records(tmp_path, capsys):
    command = ["convert", str(EXPORTS / "one_bad_offset.jsonl"), "-o", str(tmp_path / "a.conll")]
    assert main(command) == 1 and "line 5" in capsys.readouterr().err
    assert main([*command, "--skip-bad-records"]) == 0
    assert len(read_sentences(tmp_path / "a.conll")) == 10


def test_sentences_know_their_place_and_their_document(tmp_path):
    records = [{"text": "It rained. It stopped.", "label": []}, {"text": TEXT, "label": MARKS}]
    (tmp_path / "a.json").write_text(json.dumps(records))
    (tmp_path / "b.conll").write_text("# note\nOslo B-LOC\n\n\nRome B-LOC\n")
    (tmp_path / "c.csv").write_text("doc_id,word,tag\n1,a,O\n1,.,O\n1,b,O\n2,Oslo,B-LOC\n")
    sentences = read_sentences(tmp_path)
    assert [str(each.source).removeprefix(f"{tmp_path}/") for each in sentences] == [
        *(f"a.json, line 1, record {number}" for number in (1, 1, 2)),
        *(f"b.conll, line {number}" for number in (2, 5)),
        *(f"c.csv, line {number}" for number in (2, 4, 5)),
    ]
    assert list(map(len, documents_of(sentences))) == [2, 1, 1, 1, 2, 1]


def test_no_span_is_lost_to_layout_or_markup(tmp_path):
    rng = random.Random(0)
    pieces = ["Oslo", "Inc.", "\n", "\n\n", "\t", "<b>", "</p>", "&amp;", "#a", "1.", "<Bo>", "!"]
    records, expected = [], []
    for _ in range(300):
        parts = [" ".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in range(3)]
        name = rng.choice([f"Mira {parts[1]} Holt", f"<Mira> {parts[1]} Holt", "<i>"])
        start = len(parts[0]) + 1
        text = f"{parts[0]} {name} {parts[2]}"
        records.append({"text": text, "label": [[start, start + len(name), "X"]]})
        expected.append((name, "X"))
    assert names(read(tmp_path, "a.jsonl", lines(*records))) == expected


@pytest.mark.parametrize("suffix", [".jsonl", ".json"])
def test_converting_keeps_records_and_their_fields(suffix, tmp_path):
    span = {"id": 7, "start_offset": 11, "end_offset": 15, "label": "LOC"}
    first = {"id": 1, "text": "It rained. Oslo slept.", "entities": [span], "cats": ["news"]}
    content = lines(first, {"id": 2, "text": "", "entities": [], "Meta": {"n": "N"}})
    (tmp_path / "a.jsonl").write_text(content.replace('"N"', "1.10"))
    assert main(["convert", str(tmp_path / "a.jsonl"), "-o", str(tmp_path / f"b{suffix}")]) == 0
    written = (tmp_path / f"b{suffix}").read_text()
    one, two = json.loads(written) if suffix == ".json" else map(json.loads, written.splitlines())
    assert (one["id"], one["text"], one["labels"][0]["label"]) == (1, first["text"], "news")
    assert [(x["id"], x["start"], x["text"]) for x in one["spans"]] == [(7, 11, "Oslo")]
    assert two["id"] == 2 and '"Meta": {"n": 1.10}' in written
    assert main(["convert", str(tmp_path / "a.jsonl"), "-o", str(tmp_path / "b.csv")]) == 1


def test_what_is_written_for_labelling_tools_trains_once_corrected(tmp_path):
    document = Document("雨😀😀下。北京很大。")
    document.sentences[1][0:2].add_label("ner", "LOC", 0.5)
    fields = {"id": 3, "body": document.text, "label": "old", "spans": SPANS}
    record = doccano_record(document, fields)
    assert record["label"] == [[7, 9, "LOC"]] and record["id"] == 3 and "body" not in record
    task = label_studio_task(document, fields)
    for each in (record, task, task | {"annotations": task["predictions"], "predictions": []}):
        sentences = read(tmp_path, "a.json", json.dumps([each]))
        assert names(sentences) == [("北京", "LOC")] and list(sentences[0].layers) == ["ner"]
