"""Reports, views and rows."""

import random
from xml.etree import ElementTree

import builders
import pytest
from seqeval.metrics import f1_score

from stackner import Corpus, Sentence, conlleval_report, span_rows
from stackner.cli import main
from stackner.data.checks import describe_corpus
from stackner.data.sentence import Source
from stackner.trainers.curves import curves_svg
from stackner.views.errors import NOTHING, ErrorView
from stackner.visual.ner_html import render_ner_html


def test_score_reproduces_conlleval(shared_data, capsys):
    assert main(["score", str(shared_data / "conlleval" / "output.txt")]) == 0
    assert capsys.readouterr().out == (shared_data / "conlleval" / "result.txt").read_text()


def test_score_agrees_with_seqeval_on_ill_formed_tags(tmp_path):
    rng, tags = random.Random(0), ["O", "B-A", "I-A", "B-B", "I-B"]
    gold, found = ([rng.choices(tags, k=8) for _ in range(50)] for _ in range(2))
    blocks = (
        "".join(map("w {} {}\n".format, *pair, strict=True))
        for pair in zip(gold, found, strict=True)
    )
    (tmp_path / "out").write_text("\n".join(blocks))
    overall = conlleval_report(tmp_path / "out").splitlines()[1]
    assert overall.endswith(f"{100 * f1_score(gold, found):.2f}")


def test_the_error_view_counts_and_escapes():
    sentence = Sentence(["<b>", "x", "y", "z"])
    gold, found = [(0, 1, "<i>"), (1, 2, "A"), (2, 4, "A")], [(0, 1, "A"), (1, 2, "A"), (3, 4, "A")]
    view = ErrorView([sentence], [gold], [found], labels_tokens=True)
    assert view.confusion == {("<i>", "A"): 1, ("A", "A"): 1, ("A", NOTHING): 1, (NOTHING, "A"): 1}
    page = view._repr_html_()
    assert "<i>" not in page and "&lt;b&gt;" in page and "&lt;i&gt;" in page
    assert "predicted: [<b>](A) [x](A) y [z](A)" in str(view)


def test_a_threshold_keeps_the_surer_spans():
    tagger, text = builders.opinionated_tagger(), " ".join(builders.WORDS * 3)
    scores = [span.score for span in tagger.tag(text).get_spans()]
    middle = sorted(scores)[len(scores) // 2]
    kept = [span.score for span in tagger.tag(text, threshold=middle).get_spans()]
    assert kept == [score for score in scores if score >= middle] != scores


def test_rows_for_pandas(ner):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame(span_rows(ner.pipe(["It rained.", "Mira Holt left Oslo."])))
    assert table[["document", "text", "start", "label"]].values.tolist() == [
        [1, "Mira Holt", 0, "PER"],
        [1, "Oslo", 15, "LOC"],
    ]


def test_the_data_check(corpus):
    corpus.train[4][2:3].add_label("ner", "loc")  # inside "Bank of Arden"
    notes = describe_corpus(Corpus(corpus.train, corpus.dev + corpus.train[:2], []), "ner")
    assert "which wins: 1" in notes and "its score: 2" in notes and "case: LOC, loc" in notes


def test_a_sentence_beyond_the_window_is_tagged_like_its_parts(ner):
    words = "and then Mira Holt went from Oslo to Berlin".split()
    ner.predict(long := Sentence(words * 1500))
    assert [span.tag for span in long.get_spans()] == ["PER", "LOC", "LOC"] * 1500


def test_mistakes_are_counted_by_kind_and_grouped():
    sentences = [Sentence("Bank of Oslo met Mira and Bo at noon") for _ in range(2)]
    sentences[0].source = Source("data/<dev>.txt", 7)
    gold = [(0, 3, "ORG"), (4, 5, "PER"), (6, 7, "PER")]
    found = {(0, 1, "ORG"): 0.5, (2, 3, "LOC"): 0.75, (4, 5, "LOC"): 0.25, (8, 9, "LOC"): 0.125}
    errors = ErrorView(sentences, [gold] * 2, [list(found)] * 2, True, [found] * 2)
    assert len(errors) == 8 and set(errors.counts.values()) == {2}
    assert [(x.kind, [y.data_point.text for y in x.gold + x.predicted]) for x in errors[:4]] == [
        ("wrong boundary", ["Bank of Oslo", "Bank", "Oslo"]),
        ("wrong type", ["Mira", "Mira"]),
        ("missed", ["Bo"]),
        ("spurious", ["noon"]),
    ]
    assert errors[1].predicted[0].score == 0.25 and errors[1].source.line == 7
    page = errors._repr_html_()
    assert page.count("1 more") == 4 and "&lt;dev&gt;.txt, line 7" in page and ">0.75<" in page


def test_mistakes_of_a_classifier():
    sentences = [Sentence("A dull film"), Sentence("Fine")]
    errors = ErrorView(
        sentences, [[(0, 1, "bad")], [(0, 1, "good")]], [[(0, 1, "good")]] * 2, False
    )
    assert list(map(str, errors)) == [
        'wrong type: gold "A dull film"/bad; predicted "A dull film"/good'
    ]
    assert "1 of 2 sentences" in errors._repr_html_()


def test_flairs_html_is_escaped():
    sentence = Sentence(["<b>", "Oslo"])
    sentence[1:2].add_label("ner", "LOC")
    page = render_ner_html(sentence, title="<t>", colors={"LOC": '#abc"><x'})
    assert "&lt;b&gt; <mark" in page and "#abc" in page and "<x" not in page and "<t>" not in page
    assert render_ner_html([sentence], wrap_page=False).startswith("<div")


@pytest.mark.parametrize("scores", [[0.5], [0.0, 0.0], [0.5, 0.9, 0.9, float("nan")]])
def test_curves_name_their_axes_and_the_best_epoch(scores):
    history = [{"train_loss": 2.0, "loss": 1.0, "score": score} for score in scores]
    texts = list(ElementTree.fromstring(curves_svg(history)).itertext())
    best = scores.index(max(scores)) + 1
    assert {"Epoch", "Loss", "Score (micro F1)", f"● best epoch {best}: {max(scores):.4f}"} <= set(
        texts
    )
    assert "best" not in curves_svg([{"train_loss": 2.0}])
