"""`evaluate` gives the score that was asked for, or none."""

import pytest

from stackner import CorpusError, Rules, Sentence, load


def test_labels_of_the_other_kind_are_refused(ner):
    sentence = Sentence("it rains").add_label("class", "weather")
    sentence[1:2].add_label("ner", "EVENT")
    with pytest.raises(CorpusError, match="'class' labels whole texts"):
        ner.evaluate([sentence], "class")
    with pytest.raises(CorpusError, match="'ner' labels spans"):
        load("sentiment").evaluate([sentence], "ner")


def test_the_main_score_is_the_chosen_metric(ner):
    sentence = Sentence("a b c d")
    for at, label in enumerate("XXXY"):
        sentence[at : at + 1].add_label("ner", label)

    def score(*metric):
        rules = Rules(terms={"X": list("abcd")})
        return ner.evaluate(
            [sentence], "ner", rules=rules, main_evaluation_metric=metric
        ).main_score

    assert (score("micro avg", "recall"), score("macro avg", "recall")) == (0.75, 0.5)
    with pytest.raises(ValueError, match="macro avg"):
        score("macro", "recall")
