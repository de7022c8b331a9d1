import copy
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import builders
import numpy as np
import pytest
import torch
from builders import opinionated_tagger, predictions, random_sentences

from stackner import (
    CorpusError,
    Dictionary,
    OneHotEmbeddings,
    Sentence,
    SequenceTagger,
    StacknerError,
)
from stackner.data.batch import Batch, group_by_size
from stackner.data.imported_tags import IMPORTED_TAGSETS
from stackner.data.tagset import TagSet
from stackner.runtime.jit import interpreted
from stackner.runtime.products import has_int8
from stackner.schemes import may_follow
from stackner.storage.facts import Int8Check

needs_int8 = pytest.mark.skipif(not has_int8(), reason="this CPU has no int8 products")

OPTIONS = [
    {},
    {"use_crf": False, "tag_format": "BIO"},
    {"use_rnn": False},
    {"reproject_embeddings": False, "rnn_layers": 2},
    {"reproject_embeddings": 8, "bidirectional": False, "dropout": 0.2},
    {"rnn_type": "GRU"},
    {"rnn_type": "Transformer", "hidden_size": 12, "rnn_layers": 2},
    {"rnn_type": "RNN", "word_dropout": 0.0, "locked_dropout": 0.0},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    ("precision", "tolerance"),
    [("float32", 2e-5), ("bfloat16", 0.02), pytest.param("int8", 0.02, marks=needs_int8)],
)
def test_the_tuned_network_matches_torch(options, precision, tolerance):
    model, batch = builders.tagger(**options).eval(), Batch(random_sentences(30))
    if options.get("rnn_type") == "Transformer":  # layer norm makes its scores that much larger
        tolerance *= 4
    with torch.no_grad():
        tuned = model._predictor(precision).network
        np.testing.assert_allclose(tuned(batch), model(batch), atol=tolerance)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_saved_copied_and_pickled_models_predict_the_same(options, tmp_path):
    model = opinionated_tagger(**options)
    expected = predictions(model, random_sentences(10))
    model.save(tmp_path / "model")
    for twin in (
        SequenceTagger.load(tmp_path / "model"),
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
    ):
        assert predictions(twin, random_sentences(10)) == expected


def assert_same(found, expected):
    assert [[label[:2] for label in row] for row in found] == [
        [label[:2] for label in row] for row in expected
    ]
    scores = [[label[2] for row in rows for label in row] for rows in (found, expected)]
    assert scores[0] and scores[0] == pytest.approx(scores[1], abs=1e-4)


@pytest.mark.parametrize("precision", ["float32", pytest.param("int8", marks=needs_int8)])
def test_results_do_not_depend_on_batch_mates_threads_or_compilation(precision):
    model = SequenceTagger.load("ner", precision=precision)
    batched = predictions(model, random_sentences(200))
    assert_same([predictions(model, [sentence])[0] for sentence in random_sentences(200)], batched)
    with interpreted():
        assert_same(predictions(model, random_sentences(8)), batched[:8])
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(
            lambda size: predictions(model, random_sentences(200), mini_batch_size=size),
            [3, 17, 64, None],
        ):
            assert_same(found, batched)


def test_the_host_keeps_its_threads_and_seed():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    SequenceTagger.load("ner").predict(random_sentences(500))
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


def test_training_mode_adds_no_dropout():
    model = opinionated_tagger(dropout=0.5, rnn_type="GRU")
    assert predictions(model, random_sentences(10)) == predictions(model, random_sentences(10))
    assert model.training


def test_changed_weights_take_effect():
    model = opinionated_tagger().eval()
    assert any(predictions(model, random_sentences(10)))
    with torch.no_grad():
        model.head.transitions[:, 0] += 100
    assert not any(predictions(model, random_sentences(10)))


@pytest.mark.parametrize("container", [list, tuple, iter])
def test_any_iterable_and_empty_sentences(ner, container):
    sentences = [Sentence(""), Sentence("She left Oslo."), Sentence(["\u200b"])]
    ner.predict(container(sentences))
    ner.predict(container(sentences))
    assert [[span.text for span in sentence.get_spans()] for sentence in sentences[:2]] == [
        [],
        ["Oslo"],
    ]
    assert len(sentences[1].labels) == 1


def test_wrong_arguments(ner):
    for text in ("Oslo", ["Oslo"]):
        with pytest.raises(TypeError, match=r"tag\(text\)"):
            ner.predict(text)
    for call in (ner.predict, ner.tag):
        with pytest.raises(TypeError, match="NoneType"):
            call(None)
    with pytest.raises(TypeError, match="tag"):
        ner.pipe("Oslo")
    with pytest.raises(ValueError, match="int8"):
        SequenceTagger.load("ner", precision="int4")


def test_pipe_is_lazy_ordered_and_keeps_what_came_before_a_bad_text(ner, monkeypatch):
    monkeypatch.setattr("stackner.data.streams._WINDOW_CHARACTERS", 200)
    texts = iter([*(f"Day {day} in Oslo." for day in range(50)), None])
    documents = ner.pipe(texts)
    found = [next(documents).text]
    assert texts.__length_hint__() > 30
    with pytest.raises(TypeError):
        found.extend(document.text for document in documents)
    assert found == [f"Day {day} in Oslo." for day in range(50)]


def test_a_long_sentence_does_not_pad_short_ones():
    assert group_by_size([5, 1100, 4, 6], budget=2048) == [[1], [3, 0, 2]]


@needs_int8
@pytest.mark.parametrize(
    ("int8_score", "expected"), [(None, "float32"), (0.8995, "int8"), (0.898, "float32")]
)
def test_auto_needs_a_recorded_check_and_a_fit_cpu(int8_score, expected, monkeypatch, tmp_path):
    model = builders.tagger()
    if int8_score:
        model.facts.int8_check = Int8Check(0.9, int8_score)
    model.save(tmp_path / "model")
    assert SequenceTagger.load(tmp_path / "model").precision == expected
    monkeypatch.setattr("stackner.models.tuned_model.has_int8", lambda: False)
    assert SequenceTagger.load(tmp_path / "model").precision == "float32"


def test_evaluate(ner, tmp_path):
    sentence = Sentence("Mira Holt left Oslo for Paris.")
    for span, label in [(sentence[0:2], "PER"), (sentence[3:4], "ORG")]:
        span.add_label("ner", label)
    before = sentence.to_dict()
    result = ner.evaluate([sentence], "ner", out_path=tmp_path / "out")
    assert result.main_score == pytest.approx(2 * 1 / (2 + 3))
    assert result.classification_report["PER"]["f1-score"] == 1 and "ORG" in result.detailed_results
    assert (tmp_path / "out").read_text().splitlines()[3] == "Oslo B-ORG B-LOC"
    assert sentence.to_dict() == before
    with pytest.raises(CorpusError, match="layers are: ner"):
        ner.evaluate([sentence], "NER")


def test_add_labels_keeps_what_was_learnt():
    model = SequenceTagger.load("ner", precision="float32")
    text = "Angela Merkel met Siemens in Oslo."
    before, types = str(model.tag(text)), list(model.label_names)
    model.add_labels(["DRUG", "PER"])
    assert model.label_names == [*types, "DRUG"] and str(model.tag(text)) == before


def test_a_dictionary_of_tags_is_reduced_to_its_types():
    tags = Dictionary(items=["O", "B-PER", "I-PER"])
    model = SequenceTagger(builders.one_hot(), tags, "ner", tag_format="BIO")
    assert model.tagset.tags == ["O", "B-PER", "I-PER"]
    model.add_labels(["DATE", "TIME", "E-mail"])
    assert model.tagset.types == ["PER", "DATE", "TIME", "E-mail"]


@pytest.mark.parametrize("tag_format", ["BIOES", "BIO", "IO", "BILOU", *IMPORTED_TAGSETS, "tokens"])
def test_tables_over_tags_and_a_batchs_spans_agree_with_reading_tags_one_by_one(tag_format):
    items = [
        "O",
        "_",
        "<unk>",
        "X",
        *(f"{role}-{kind}" for role in "BIES" for kind in ("A", "B-C")),
    ]
    dictionary = Dictionary(False, items if tag_format in IMPORTED_TAGSETS else ["A", "B", "CC"])
    if tag_format == "tokens":
        dictionary.span_labels, tag_format = False, "BIO"
    tagset = IMPORTED_TAGSETS.get(tag_format, TagSet)(dictionary, tag_format)
    rng, tags = np.random.default_rng(0), [*tagset.tags, "O"]
    if tagset.scheme and tag_format not in IMPORTED_TAGSETS:
        expected = [[may_follow(a, b, tagset.scheme) for b in tags] for a in tags]
        assert tagset.allowed().tolist() == expected
    edges = np.cumsum([0, *rng.integers(1, 9, 400)])
    path = rng.integers(len(tagset.tags), size=edges[-1])
    assert list(zip(*tagset.decode_batch(path, edges), strict=True)) == [
        (start + first, start + stop, kind)
        for start, end in zip(edges, edges[1:], strict=False)
        for first, stop, kind in tagset.decode(path[start:end].tolist())
    ]


@pytest.mark.parametrize("tag_format", ["BIOES", "IO"])
def test_the_cells_between_tabs_are_read_apart(tag_format):
    model, cells = opinionated_tagger(tag_format=tag_format), random_sentences(20, longest=4)
    row = Sentence("\t".join(cell.text for cell in cells), use_tokenizer=False)
    model.predict([row, Sentence("\t"), *cells])
    assert predictions(model, [Sentence("Bank of\n\tArden")]) == predictions(
        model, [Sentence("Bank of Arden")]
    )
    assert [(span.text, span.tag) for span in row.get_spans()] == [
        (span.text, span.tag) for cell in cells for span in cell.get_spans()
    ]


def test_only_the_bundled_models_rule_out_addresses(tmp_path):
    ner, text = SequenceTagger.load("ner"), "RE: lena.fischer@example.com https://oslo.no WWW.A.NO"
    with torch.no_grad():
        ner.output.bias[0] -= 50  # every word is now a name, if it may be
    assert not re.search("@|oslo|WWW", str(ner.tag(text).get_spans()))
    assert ner.tag("Amazon.com").get_spans()
    ner.add_labels(["EMAIL"])
    assert "@" in str(ner.tag(text).get_spans())


def test_a_tagger_cuts_text_as_it_was_trained_to(tmp_path):
    builders.tagger(tokenization="split-hyphens").save(tmp_path / "model")
    (document,) = SequenceTagger.load(tmp_path / "model").pipe(["Munich-based"])
    assert document.sentences[0].words == ["Munich", "-", "based"]
    assert builders.tagger().tag("Munich-based").sentences[0].words == ["Munich-based"]
    with pytest.raises(ValueError, match="split-hyphens"):
        builders.tagger(tokenization="hyphens")


def test_flairs_arguments(ner):
    sentence = Sentence("Angela Merkel left Berlin.")
    ner.predict(sentence, force_token_predictions=True, embedding_storage_mode="cpu")
    assert [token.tag for token in sentence] == ["B-PER", "E-PER", "O", "S-LOC", "O"]
    assert not sentence.get_spans() and 0.5 < sentence[0].score <= 1
    builders.tagger(loss_weights=None, train_initial_hidden_state=False)
    with pytest.raises(StacknerError, match="loss_weights.*repeat"):
        builders.tagger(loss_weights={"PER": 2})
    with pytest.raises(TypeError, match="hiden_size"):
        builders.tagger(hiden_size=2)


def test_overlapping_gold_spans_all_count(ner, tmp_path):
    sentence = Sentence("She left the Bank of England.")
    for span, label in [(sentence[3:6], "ORG"), (sentence[5:6], "LOC")]:
        span.add_label("ner", label)
    result = ner.evaluate([sentence], "ner", out_path=tmp_path / "out")
    assert result.classification_report["micro avg"]["support"] == 2 and result.main_score < 1


def test_other_mentions_in_its_text_sway_a_doubtful_name():
    words = OneHotEmbeddings(Dictionary(items=["Holt", "HOLT"]), embedding_length=5)
    plain = {"use_rnn": False, "use_crf": False, "reproject_embeddings": False}
    tagger = builders.tagger(words, ("PER", "LOC"), tag_format="BIO", document_memory=4.0, **plain)
    assert tagger.tagset.tags == ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
    scores = torch.tensor([[20.0, 0, 0, 0, 0], [0, 20, 0, 0, 0], [0, 5, 0, 6, 0]])
    words.table.load_state_dict({"weight": scores})
    tagger.output.load_state_dict({"weight": torch.eye(5), "bias": torch.zeros(5)})
    together, stranger = tagger.pipe(["Holt left. HOLT won.", "HOLT won. Nobody left."])
    assert [span.tag for span in together.get_spans()] == ["PER", "PER"]
    assert [span.tag for span in stranger.get_spans()] == ["LOC"]
    tagger.document_memory = 0.0
    assert [span.tag for span in tagger.tag(together.text).get_spans()] == ["PER", "LOC"]
