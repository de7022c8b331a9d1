import builders
import pytest
from conftest import SAMPLES
from sklearn.metrics import classification_report

from stackner import (
    ClassificationCorpus,
    Classifier,
    Corpus,
    CorpusError,
    CSVClassificationCorpus,
    Dictionary,
    DocumentPoolEmbeddings,
    DocumentRNNEmbeddings,
    ModelError,
    ModelTrainer,
    Sentence,
    SequenceTagger,
    TextClassifier,
    read_sentences,
)


def texts_and_labels(sentences):
    return [(each.text, [label.value for label in each.labels]) for each in sentences]


def test_several_labels_are_learnt_saved_and_scored(tmp_path):
    sentences = builders.random_sentences(200)
    for sentence in sentences:
        for word in {"Bank", "1998"} & set(sentence.words):
            sentence.add_label("has", word)
    corpus = Corpus(sentences)
    embeddings = DocumentPoolEmbeddings([builders.one_hot()], "linear", "max")
    model = TextClassifier(embeddings, "has", corpus.make_label_dictionary("has"), multi_label=True)
    assert ModelTrainer(model, corpus).train(tmp_path, 0.04, max_epochs=12)["test_score"] == 1
    loaded = Classifier.load(tmp_path)
    assert {label.value for label in loaded.tag("The Bank. In 1998.").labels} == {"Bank", "1998"}
    assert loaded.tag("Oslo").labels == loaded.tag("").labels == []
    with pytest.raises(ModelError, match="holds a TextClassifier"):
        SequenceTagger.load(tmp_path)
    with pytest.raises(CorpusError, match="multi_label=True"):
        ModelTrainer(TextClassifier(embeddings, "has", model.label_dictionary), corpus).train(
            tmp_path
        )


def test_scores_agree_with_scikit_learn():
    corpus = ClassificationCorpus(SAMPLES / "topics")
    embeddings = DocumentRNNEmbeddings([builders.stack()], 8)
    model = TextClassifier(embeddings, "class", corpus.make_label_dictionary("class"))
    result = model.evaluate(corpus.train, "class")
    model.predict(corpus.train, label_name="found", return_probabilities_for_all_classes=True)
    assert sum(label.score for label in corpus.train[0].get_labels("found")) == pytest.approx(1)
    sides = ([each.get_label(name).value for each in corpus.train] for name in ("class", "found"))
    expected = classification_report(*sides, output_dict=True, zero_division=0)
    assert result.main_score == result.accuracy == pytest.approx(expected["accuracy"])
    for name in ("sport", "food", "money", "macro avg"):
        assert result.classification_report[name] == pytest.approx(expected[name])


def test_added_classes_change_no_answer():
    embeddings = DocumentPoolEmbeddings([builders.one_hot()])
    model = TextClassifier(embeddings, "class", Dictionary(False, ["a", "b"]))
    before = model.tag("the Bank").labels[0]
    model.add_labels(["c"])
    after = model.tag("the Bank").labels[0]
    assert (after.value, after.score) == (before.value, pytest.approx(before.score, abs=1e-3))
    assert model.label_names == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("train.csv", 'Text,Label\n"Fine, ""really""",good\n\nDull,bad\n', {}),
        (
            "train.csv",
            '\ufeffReviews\r\nid;LABEL;text\r\n1;good;"Fine, ""really"""\r\n;;\r\n2;bad;Dull',
            {},
        ),
        (
            "train.tsv",
            'good\tFine, "really"\nbad\tDull\n',
            {"column_name_map": {0: "label", 1: "text"}},
        ),
    ],
)
def test_spreadsheets(name, content, options, tmp_path):
    (tmp_path / name).write_text(content, encoding="utf-8", newline="")
    expected = [('Fine, "really"', ["good"]), ("Dull", ["bad"])]
    assert texts_and_labels(CSVClassificationCorpus(tmp_path, **options).train) == expected
    assert options or texts_and_labels(read_sentences(tmp_path / name)) == expected


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("__label__a Fine\nDull\n", 2),
        ("text,label\nFine,a\nDull, and long,b\n", 3),
        ("text,label\nFine,\n", 2),
    ],
)
def test_a_bad_line_is_named(content, line, tmp_path):
    (tmp_path / "data").write_text(content)
    with pytest.raises(CorpusError, match=f"data, line {line}"):
        read_sentences(tmp_path / "data")


def test_a_very_long_text_is_read_to_its_end():
    model = Classifier.load("sentiment")
    found = model.predictions([Sentence("it is " * 6000 + end) for end in ("superb", "awful")])
    praised, blamed = (each.distributions[0, model.label_names.index("POSITIVE")] for each in found)
    assert praised > blamed
