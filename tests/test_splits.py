"""Held-out data, corpora and the scores that come of them."""

import pickle
import random

import pytest

from stackner import Corpus, CorpusError, Dictionary, Document, ModelError, Sentence, read_sentences
from stackner.data.context import documents_of
from stackner.data.corpus import MultiCorpus
from stackner.data.splits import folds_of
from stackner.evaluation.metrics import score_spans
from stackner.schemes import spans_to_tags


def random_documents(rng, count):
    documents = []
    for _ in range(count):
        numbers = [rng.randrange(2000) for _ in range(rng.randint(1, 8))]
        texts = [rng.choice([str, str.upper])(f"Item {number} left") for number in numbers]
        documents.append(list(map(Sentence, texts)))
        documents[-1][0].starts_document = True
    return documents


def assert_apart(parts, documents):
    part_of = {id(sentence): index for index, part in enumerate(parts) for sentence in part}
    assert sum(map(len, parts)) == len(part_of) == sum(map(len, documents))
    assert all(len({part_of[id(each)] for each in document}) == 1 for document in documents)
    texts = [{sentence.text.lower() for sentence in part} for part in parts]
    assert sum(map(len, texts)) == len(set().union(*texts))


@pytest.mark.parametrize("seed", range(5))
def test_no_document_or_sentence_is_on_two_sides(seed):
    documents = random_documents(random.Random(seed), 60)
    sentences = [sentence for document in documents for sentence in document]
    corpus = Corpus(sentences)
    assert_apart([corpus.train, corpus.dev, corpus.test], documents)
    assert abs(len(corpus.dev) - len(sentences) / 10) < 4
    folds = folds_of(sentences, 5, seed)
    assert_apart([[sentences[at] for at in fold] for fold in folds], documents)
    assert max(map(len, folds)) - min(map(len, folds)) < 8


def test_the_split_of_conll(shared_data):
    sentences = read_sentences(shared_data / "conll03" / "eng.train")
    corpus = Corpus(sentences, test=[])
    assert_apart([corpus.train, corpus.dev], documents_of(sentences))
    assert len(corpus.dev) == pytest.approx(len(sentences) / 10, abs=5)


def test_a_few_documents_stay_whole():
    texts = [
        " ".join(f"Van {van} of depot {depot} left." for van in range(20)) for depot in range(5)
    ]
    documents = [Document(text).sentences for text in texts]
    corpus = Corpus([sentence for document in documents for sentence in document], test=[])
    assert_apart([corpus.train, corpus.dev], documents)
    assert len(corpus.dev) == 20


def test_a_shared_signature_does_not_join_every_document():
    texts = [f"Van {van} left. Van {van} is back. Best wishes." for van in range(40)]
    corpus = Corpus([each for text in texts for each in Document(text).sentences], test=[])
    vans = [
        {word for each in split for word in each.words if word.isdigit()}
        for split in (corpus.train, corpus.dev)
    ]
    assert len(vans[1]) == 4 and not vans[0] & vans[1]
    assert "Best wishes." not in [sentence.text for sentence in corpus.dev]


def test_one_document_is_split_with_a_warning(caplog):
    sentences = Document(" ".join(f"Van {van} left." for van in range(50))).sentences
    assert len(Corpus(sentences, test=[]).dev) == 5 and "too few documents" in caplog.text


def test_rare_labels_stay_in_train_and_spread_over_folds():
    sentences = [Sentence(f"Item {number}") for number in range(50)]
    for number, sentence in enumerate(sentences):
        sentence.add_label("class", f"class {number % 10}" if number < 30 else f"only {number}")
    assert len(Corpus(sentences).make_label_dictionary("class")) == 30
    for fold in folds_of(sentences[:30], 3):
        assert len({sentences[at].tag for at in fold}) == 10


def test_flairs_corpus_calls(corpus):
    joined = MultiCorpus([corpus, Corpus([Sentence(""), Sentence("a " * 200)], [], [])])
    assert (len(joined.train), len(joined.dev)) == (len(corpus.train) + 2, len(corpus.dev))
    joined.filter_empty_sentences()
    joined.filter_long_sentences(300)
    assert joined.train == corpus.train
    assert set(joined.make_tag_dictionary("ner")) == set(joined.get_label_distribution())
    with pytest.raises(CorpusError, match="min_count would leave out"):
        joined.make_label_dictionary("ner", min_count=1000)


def test_a_dictionarys_file(tmp_path):
    Dictionary(items=["é", "b"]).save(file := tmp_path / "mappings")
    loaded = Dictionary.load_from_file(file)
    assert loaded.get_items() == ["<unk>", "é", "b"] and loaded.get_idx_for_item("z") == 0
    file.write_bytes(pickle.dumps({"idx2item": [print]}))
    with pytest.raises(ModelError, match="names builtins.print"):
        Dictionary.load_from_file(file)


@pytest.mark.parametrize("seed", range(5))
def test_scores_are_seqevals(seed):
    seqeval, rng = pytest.importorskip("seqeval.metrics"), random.Random(seed)

    def spans(types):
        starts = [start for start in range(0, 12, 3) if rng.random() < 0.6]
        return [(start, start + rng.randint(1, 2), rng.choice(types)) for start in starts]

    gold, found = [spans("ABC") for _ in range(30)], [spans("ABD") for _ in range(30)]
    _, accuracy, report = score_spans(gold, found, [12] * 30, spans_to_tags)
    tags = [[spans_to_tags(each, 12) for each in side] for side in (gold, found)]
    wanted = seqeval.classification_report(*tags, output_dict=True, zero_division=0)
    assert report == {name: pytest.approx(row) for name, row in wanted.items()}
    assert accuracy == pytest.approx(seqeval.accuracy_score(*tags))
