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
from stackner.cli import main
from stackner.data.tagset import TagSet
from stackner.nn.heads import CRFHead
from stackner.runtime.chain import posterior
from stackner.schemes import spans_to_tags
from stackner.trainers.teacher import load_teacher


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
    assert not seen
    teacher.precision = "bfloat16"
    trainer.distill(tmp_path, teacher, iter(texts), max_epochs=1)
    assert len(seen) == 400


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


def with_parts_of_speech(text):
    sentence = Sentence(text)
    for token in sentence:
        token.add_label("pos", token.text.upper())
    return sentence


def test_copies_keep_the_layers_that_embeddings_read():
    sentences = [with_parts_of_speech(f"{name} left") for name in ("Mira", "Jon", "Omar")] * 10
    names = [[(0, 1, "PER")]] * len(sentences)
    changed = Augmentation(0.3, 0, 0, 1).vary(sentences, names, np.random.default_rng(0))
    assert len(changed) > 15
    for sentence in [*changed.values(), *sentences]:
        assert [token.get_label("pos").value for token in sentence] == sentence.text.upper().split()


def test_a_student_reads_the_layers_of_its_texts(tmp_path, monkeypatch):
    embeddings = OneHotEmbeddings(Dictionary(items=["MIRA"]), "pos", 4)
    seen, forward = [], OneHotEmbeddings.forward
    monkeypatch.setattr(
        embeddings, "forward", lambda b: seen.extend(b.sentences) or forward(embeddings, b)
    )
    texts = [with_parts_of_speech(sentence.words) for sentence in random_sentences(30)]
    teacher = builders.opinionated_tagger(embeddings=words())
    ModelTrainer(builders.tagger(embeddings)).distill(tmp_path, teacher, texts, max_epochs=1)
    assert seen and all(len(each.get_labels("pos")) == len(each) for each in seen)


@pytest.fixture
def ruler():
    nlp = pytest.importorskip("spacy").blank("en")
    names = {"GPE": ["Munich", "New York"], "PERSON": ["Mira Holt", "Jon"]}
    patterns = [{"label": kind, "pattern": name} for kind in names for name in names[kind]]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    return nlp


BUSINESS = [
    f"{person} sold {count} {thing} to a {place}-based firm. {place} is far."
    for person in ("Mira Holt", "Jon")
    for place in ("Munich", "New York")
    for thing in ("vans", "pumps", "desks")
    for count in range(2, 8)
]


def test_a_spacy_pipeline_teaches(ruler, tmp_path):
    labels = Dictionary(False, ["PERSON", "GPE"])
    vocabulary = Dictionary(items=" ".join(BUSINESS).replace("-", " - ").split())
    student = SequenceTagger(OneHotEmbeddings(vocabulary, "text", 16), labels, "ner", 16)
    ModelTrainer(student).distill(
        tmp_path, ruler, BUSINESS, learning_rate=0.03, mini_batch_size=4, max_epochs=6
    )
    found = SequenceTagger.load(tmp_path).tag("Mira Holt sold 9 vans to a Munich-based firm.")
    spans = [(span.text, span.tag) for span in found.get_spans()]
    assert spans == [("Mira Holt", "PERSON"), ("Munich", "GPE")]


def test_a_saved_spacy_pipeline_teaches_on_the_command_line(ruler, tmp_path, capsys):
    ruler.to_disk(tmp_path / "ruler")
    (tmp_path / "text.txt").write_text("\n".join(BUSINESS))
    command = ["distill", "-i", f"{tmp_path}/text.txt", "-o", f"{tmp_path}/out", "--epochs", "1"]
    assert main([*command, "--teacher", f"{tmp_path}/ruler"]) == 0
    student = SequenceTagger.load(tmp_path / "out")
    assert (student.label_names, student.tokenization) == (["GPE", "PERSON"], "split-hyphens")
    assert main([*command, "--teacher", "xx_core_news_lg"]) == 1
    assert "spacy download xx_core_news_lg" in capsys.readouterr().err


def test_a_changed_spacy_pipeline_labels_afresh(ruler):
    before = load_teacher(ruler).identity()
    assert load_teacher(ruler).identity() == before
    ruler.get_pipe("entity_ruler").add_patterns([{"label": "GPE", "pattern": "Oslo"}])
    assert load_teacher(ruler).identity() != before
    ruler.remove_pipe("entity_ruler")
    with pytest.raises(ModelError, match="no entity types"):
        load_teacher(ruler)
