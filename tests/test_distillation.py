import builders
import numpy as np
import pytest
import torch
from builders import random_sentences

from stackner import (
    Augmentation,
    Dictionary,
    DocumentPoolEmbeddings,
    ModelError,
    ModelTrainer,
    OneHotEmbeddings,
    Sentence,
    SequenceTagger,
    TextClassifier,
)
from stackner.data.tagset import TagSet
from stackner.nn.heads import CRFHead
from stackner.runtime.chain import posterior
from stackner.schemes import spans_to_tags


def words():
    return OneHotEmbeddings(Dictionary(items=builders.WORDS), embedding_length=16)


def classifier(labels):
    return TextClassifier(DocumentPoolEmbeddings([words()]), "class", Dictionary(False, labels))


@pytest.mark.parametrize("source", ["IOB2", "BIOES", "BILOU"])
@pytest.mark.parametrize("target", ["IOB2", "BIOES"])
def test_a_teachers_tags_are_respelt(source, target):
    theirs = TagSet(Dictionary(items=["A", "B", "C"]), source)
    ours = TagSet(Dictionary(items=["B", "A"]), target)
    spans = [(0, 1, "A"), (1, 4, "A"), (4, 6, "C"), (7, 9, "B")]
    sure = np.array([np.array(theirs.tags) == tag for tag in spans_to_tags(spans, 9, source)], "f")
    respelt = ours.respell(sure, theirs)
    assert ours.decode(respelt.argmax(1)) == [span for span in spans if span[2] != "C"]
    assert respelt.max(1) == pytest.approx(1)
    unsure = posterior(
        torch.randn(9, len(theirs.tags)).numpy(), np.array([9]), -1e4 * ~theirs.allowed()
    )
    assert ours.respell(unsure.marginals, theirs).sum(1) == pytest.approx(1, abs=1e-5)


def test_sure_marginals_teach_what_gold_tags_do():
    head, gold = CRFHead(TagSet(Dictionary(items=["A"]), "IOB2").allowed()), np.array([1, 2, 0, 1])
    emissions = torch.randn(4, 3, requires_grad=True)
    gradients = [
        torch.autograd.grad(head.loss(emissions, np.array([3, 1]), targets), emissions)
        for targets in (gold, np.eye(3, dtype="f")[gold])
    ]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("kind", ["tagger", "classifier"])
def test_a_student_learns_from_text_alone_and_the_teacher_works_once(kind, tmp_path, monkeypatch):
    if kind == "tagger":
        teacher = builders.opinionated_tagger(embeddings=words(), use_rnn=False, use_crf=False)
        student = builders.tagger(words(), ("ORG", "LOC", "PER"), use_rnn=False, locked_dropout=0.0)
    else:
        teacher, student = classifier(["a", "b", "c"]), classifier(["c", "a", "b"])
    with torch.no_grad():
        teacher.output.weight.mul_(20), teacher.output.bias.zero_()
    texts, trainer = random_sentences(400), ModelTrainer(student)
    result = trainer.distill(tmp_path, teacher, iter(texts), learning_rate=0.03, max_epochs=20)
    assert max(result["dev_score_history"]) > 0.75
    seen, predict = [], type(teacher).predictions
    monkeypatch.setattr(
        teacher, "predictions", lambda s, *a: seen.extend(s) or predict(teacher, s, *a)
    )
    trainer.distill(tmp_path, teacher, iter(texts), max_epochs=1)
    assert len(seen) == 40  # only the sentences held out for dev


def test_an_unfit_teacher_is_refused(tmp_path):
    with pytest.raises(ModelError, match="cannot teach"):
        ModelTrainer(classifier(["PER"])).distill(tmp_path, builders.tagger(), ["Oslo"])
    with pytest.raises(ModelError, match="none of the teacher's labels"):
        ModelTrainer(builders.tagger(types=["X"])).distill(tmp_path, builders.tagger(), ["Oslo"])


def test_augmentation_keeps_the_labels_true():
    sentences = [
        Sentence(f"{person} saw {place}")
        for person in ("Al Bo", "Cy Dee")
        for place in ("Oslo", "Rome")
    ] * 20
    names = [[(0, 2, "PER"), (3, 4, "LOC")]] * len(sentences)
    changed = Augmentation(0.3, 0.3, 0, 0.5).vary(sentences, names, np.random.default_rng(0))
    texts = {sentence.text for sentence in changed.values()}
    assert {text.lower() for text in texts} == {sentence.text.lower() for sentence in sentences}
    assert any(map(str.isupper, texts)) and any(map(str.islower, texts))
    assert any(new.text.lower() != sentences[index].text.lower() for index, new in changed.items())


def test_other_mentions_sway_a_doubtful_name():
    tagger = SequenceTagger.load("ner")
    tagger.document_memory = 4.0
    text = "Mrs. Marlow said that she was happy. Marlow won."
    together, alone = tagger.tag(text).sentences[1], Sentence("Marlow won.")
    tagger.predict(alone, return_probabilities_for_all_classes=True)
    (before,) = [p.score for p in alone[0].get_tags_proba_dist("ner") if p.value == "S-PER"]
    assert together.get_spans()[0].tag == "PER" and together.get_spans()[0].score > before
    _, stranger = tagger.pipe([text, "Marlow won."])
    assert stranger.get_spans()[0].score == pytest.approx(alone.get_spans()[0].score)
