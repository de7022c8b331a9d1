"""The labelling loop: choosing texts, checking labels, and scores from little data."""

import json
import random
import re
import subprocess
import sys

import builders
import pytest
from conftest import SAMPLES

from stackner import (
    Corpus,
    Dictionary,
    DocumentPoolEmbeddings,
    ModelTrainer,
    OneHotEmbeddings,
    Sentence,
    SequenceTagger,
    TextClassifier,
    read_sentences,
    write_sentences,
)
from stackner.cli import main
from stackner.labelling import selection
from stackner.labelling.audit import audit
from stackner.labelling.selection import select
from stackner.trainers import defaults

PEOPLE, PLACES = ["Mira", "Jon", "Omar", "Lena"], ["Oslo", "Rome", "Lima", "Graz"]
STRANGERS = ["Zed", "Quill", "Brax"]


def trips(count, seed=0):
    rng, sentences = random.Random(seed), []
    for _ in range(count):
        verb, day = rng.choice(["left", "saw", "likes"]), f"{rng.randrange(500)}"
        sentences.append(Sentence([rng.choice(PEOPLE), verb, rng.choice(PLACES), "on", day]))
        sentences[-1][0:1].add_label("ner", "PER")
        sentences[-1][2:3].add_label("ner", "LOC")
    return sentences


def words():
    known = [*PEOPLE, *PLACES, "left", "saw", "likes", "on", *STRANGERS]
    return OneHotEmbeddings(Dictionary(items=known), embedding_length=16)


def untrained():
    return builders.tagger(words(), ("PER", "LOC"), use_rnn=False, use_crf=False, word_dropout=0.0)


@pytest.fixture(scope="module")
def tagger():
    """It is sure of every word but the strangers."""
    model = untrained()
    ModelTrainer(model, Corpus(trips(60), [], [])).train(None, 0.04, max_epochs=10)
    model.embeddings.table.weight.data[-len(STRANGERS) :] = 0
    model.reprojection.bias.data.zero_(), model.output.bias.data.zero_()
    return model


@pytest.mark.parametrize("shortlist", [1000, 4])
def test_doubtful_and_varied_texts_are_chosen(shortlist, tagger, monkeypatch):
    monkeypatch.setattr(selection, "_SHORTEST_LIST", shortlist)
    pool = [sentence.text for sentence in trips(200)]
    pool += [f"{name} left Oslo on {day}" for name in STRANGERS for day in range(9)]
    random.Random(0).shuffle(pool)
    assert sorted(text.split()[0] for text in select(tagger, iter(pool), 3)) == sorted(STRANGERS)


def test_no_text_is_chosen_twice_or_once_labelled(tagger):
    pool = [
        "Zed left.",
        "zed  left .",
        "",
        " ",
        "Brax left. Jon saw Oslo.",
        "Quill's in.",
        "Jon left",
    ]
    labelled = [Sentence("Brax left ."), Sentence("Jon saw Oslo ."), Sentence("Quill 's in .")]
    assert select(tagger, pool, 9, labelled) == ["Zed left.", "Jon left"]


def test_a_classifier_chooses_what_it_is_unsure_of():
    sentences = [
        Sentence(f"{word} on").add_label("class", str(word in PEOPLE)) for word in PEOPLE + PLACES
    ]
    model = TextClassifier(
        DocumentPoolEmbeddings([words()]), "class", Dictionary(False, ["True", "False"])
    )
    ModelTrainer(model, Corpus(sentences * 4, [], [])).train(None, 0.04, max_epochs=10)
    assert select(model, ["Mira on", "Zed on", "Oslo on"], 1) == ["Zed on"]


@pytest.mark.parametrize("first", ["doccano", "label-studio", "text"])
def test_select_writes_what_train_reads_and_excludes_it_next_time(first, tmp_path):
    lines = (SAMPLES / "text.txt").read_text(encoding="utf-8").splitlines()
    pool = tmp_path / "pool.jsonl"
    pool.write_text("".join(json.dumps({"id": n, "text": t}) + "\n" for n, t in enumerate(lines)))
    command = ["select", "-i", str(pool), "-n"]
    done = tmp_path / {"doccano": "a.jsonl", "label-studio": "a.json", "text": "a.txt"}[first]
    if first == "text":
        done.write_text("\n".join(seen := lines[:5]))
    else:
        assert main([*command, "5", "-o", str(done), "-f", first]) == 0
        text = done.read_text(encoding="utf-8")
        records = (
            [task["data"] for task in json.loads(text)]
            if first != "doccano"
            else list(map(json.loads, text.splitlines()))
        )
        seen = [record["text"] for record in records]
        assert seen == [lines[record["id"]] for record in records] and len(seen) == 5
    assert main([*command, "99", "-o", f"{tmp_path}/b.jsonl", "--exclude", str(done)]) == 0
    rest = [json.loads(line) for line in (tmp_path / "b.jsonl").open(encoding="utf-8")]
    assert sorted([record["text"] for record in rest] + seen) == sorted(set(lines))
    spans = [
        span.text for each in read_sentences(tmp_path / "b.jsonl") for span in each.get_spans()
    ]
    assert spans == [record["text"][a:b] for record in rest for a, b, _ in record["label"]] != []


def test_select_needs_no_torch_and_never_replaces_its_input(tmp_path, capsys):
    (pool := tmp_path / "pool.jsonl").write_text('{"text": "Mira left Oslo."}\n')
    program = f"main(['select', '-i', {str(pool)!r}]); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", f"import sys; from stackner.cli import main; {program}"]
    assert json.loads(subprocess.check_output(command))["text"] == "Mira left Oslo."
    assert main(["select", "-i", str(pool), "-o", str(pool)]) == 1
    assert main(["select", "-i", str(pool), "--exclude", str(pool)]) == 1
    (tmp_path / "done.txt").write_text("Mira left Oslo.\nJon left Rome.\n")  # it looks like columns
    assert main(["select", "-i", str(pool), "--exclude", f"{tmp_path}/done.txt"]) == 1
    assert capsys.readouterr().err.count("no text left") == 2


def with_mistakes(sentences):
    sentences[7][0:1].set_label("ner", "LOC")
    sentences[20][2:3].remove_labels("ner")
    sentences[31][1:2].add_label("ner", "PER")
    return sentences


def test_mistakes_come_first():
    suspects = audit(lambda _: untrained(), with_mistakes(trips(80)))
    assert sorted(each.number for each in suspects[:3]) == [8, 21, 32] and len(suspects) == 80
    assert all(each.suggested == [(0, 1, "PER"), (2, 3, "LOC")] for each in suspects[:3])


def test_a_wrong_class_comes_first():
    sentences = [each.add_label("class", each.words[1]) for each in trips(120)]
    sentences[9].set_label("class", "saw" if sentences[9].words[1] == "left" else "left")
    labels = Dictionary(False, ["left", "saw", "likes"])
    first = audit(
        lambda _: TextClassifier(DocumentPoolEmbeddings([words()]), "class", labels), sentences
    )[0]
    assert (
        first.number == 10 and first.to_dict()["suggested"][0]["label"] == first.sentence.words[1]
    )


@pytest.fixture
def quick_default(monkeypatch):
    monkeypatch.setattr("stackner.trainers.defaults.new_model", lambda *_: untrained())


@pytest.mark.usefixtures("quick_default")
def test_the_audit_command(tmp_path):
    sentences = with_mistakes(trips(80))
    sentences[0] = Sentence(["Jon", "<b>left", "Oslo"])
    write_sentences(sentences, file := tmp_path / "trips.conll")
    for name in ("suspects.jsonl", "suspects.html"):
        assert main(["audit", str(file), "-o", str(tmp_path / name), "-n", "4"]) == 0
    records = [json.loads(line) for line in (tmp_path / "suspects.jsonl").open()]
    assert sorted(record["sentence"] for record in records) == [1, 8, 21, 32]
    for record in records:
        line = file.read_text().splitlines()[record["line"] - 1]
        assert record["file"] == str(file) and line.split()[0] == record["text"].split()[0]
        assert record["gold"] != record["suggested"]
    page = (tmp_path / "suspects.html").read_text()
    assert "&lt;b&gt;left" in page and "trips.conll, line 1" in page


@pytest.mark.usefixtures("quick_default")
def test_little_data_is_cross_validated_and_all_trained_on(tmp_path, capsys):
    write_sentences(trips(50), tmp_path / "trips.conll")
    command = [
        "train",
        "--train",
        f"{tmp_path}/trips.conll",
        "-o",
        f"{tmp_path}/out",
        "--epochs",
        "3",
    ]
    assert main(command) == 0
    report = capsys.readouterr().out
    assert re.search(r"micro avg .* 100\n", report) and re.search(r"± .* 5 folds", report)
    assert "Score" in (tmp_path / "out" / "curves.svg").read_text()
    assert SequenceTagger.load(tmp_path / "out").facts.data == "50 labelled sentences"
    assert main([*command, "--folds", "0"]) == 0
    assert "only 10 labels in 5 sentences: too few to trust" in capsys.readouterr().out


def test_cross_validation_cannot_be_memorised():
    rng, sentences = random.Random(0), [Sentence(f"item{number}") for number in range(60)]
    for sentence in sentences:
        sentence.add_label("class", rng.choice("ab"))
    corpus = Corpus(sentences * 2, [], [])
    pooled = DocumentPoolEmbeddings([OneHotEmbeddings.from_corpus(corpus, "text", 1, 8)])
    model = TextClassifier(pooled, "class", Dictionary(False, "ab"))
    folds = ModelTrainer(model, corpus).train(None, 0.04, max_epochs=6, folds=3)["cross_validation"]
    assert model.evaluate(sentences, "class").main_score == 1
    assert folds.result.main_score < 0.7 and len(folds.scores) == 3 and folds.spread > 0


@pytest.mark.parametrize(("cuts", "known"), [(True, []), (False, []), (True, ["PER", "LOC"])])
def test_a_model_records_the_tokenization_of_its_data(cuts, known, tmp_path):
    text = "An Oslo-based firm hired well-known Anne-Marie."
    spans = [[3, 7, "LOC"]] * cuts + [[36, 46, "PER"]]
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": text, "label": spans}))
    sentences = read_sentences(tmp_path / "a.jsonl")
    before, vocabulary = (
        list(sentences[0].words),
        Dictionary(items=re.findall(r"\w+|-", text) + ["Anne-Marie"]),
    )
    model = builders.tagger(OneHotEmbeddings(vocabulary), ("PER", "LOC"))
    model.facts.trained_labels = known
    ModelTrainer(model, Corpus(sentences * 16, [], [])).train(tmp_path, 0.02, max_epochs=8)
    loaded = SequenceTagger.load(tmp_path)
    assert loaded.tokenization == ("split-hyphens" if cuts else "conll")
    assert [[span.start, span.end, span.tag] for span in loaded.tag(text).get_spans()] == spans
    assert sentences[0].words == before


def test_other_languages_get_advice(tmp_path, capsys):
    texts = {
        "Gestern fuhr Lena wieder nach Hause, weil ihre Schwester krank geworden war.": True,
        "Вчера Лена снова поехала домой.": True,
        "Yesterday Lena went home again, because her sister was ill.": False,
    }
    for text, is_advised in texts.items():
        start = text.index(text.split()[1])
        record = {"text": text, "label": [[start, start + 4, "PER"]]}
        (tmp_path / "a.jsonl").write_text(json.dumps(record))
        assert (
            main(
                [
                    "train",
                    "--train",
                    f"{tmp_path}/a.jsonl",
                    "-o",
                    f"{tmp_path}/out",
                    "--epochs",
                    "1",
                ]
            )
            == 0
        )
        advice = "--embeddings google-bert/bert-base-multilingual-cased"
        assert (advice in capsys.readouterr().out) == is_advised


def test_a_new_type_starts_from_the_trained_type_that_matches_it():
    sentences = [
        Sentence(f"{name} flew to {city}.")
        for name in ("Angela Merkel", "Barack Obama")
        for city in ("Paris", "London")
    ]
    for sentence in sentences:
        sentence[0:2].add_label("ner", "traveller")
        sentence[4:5].add_label("ner", "destination")
    task = defaults.task_of(Corpus(sentences, [], []), "ner")
    found = defaults.new_model(task, None, None, sentences).tag("George Bush flew to Berlin.")
    assert [span.tag for span in found.get_spans()] == ["traveller", "destination"]
