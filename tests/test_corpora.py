"""Corpora by Flair's names and with its arguments."""

import pytest

from stackner import CorpusError, NotFoundError, Sentence, StacknerError, datasets
from stackner.datasets import published

COLUMNS = {0: "text", 1: "ner"}
CONLLU = "1\tIt\tit\tPRON\tPRP\tNumber=Sing\t2\tnsubj\t_\t_\n2\tran\trun\tVERB\tVBD\tTense=Past\t0\troot\t_\t_\n"  # noqa: E501


@pytest.fixture
def serve(server, tmp_path, monkeypatch):
    monkeypatch.setenv("STACKNER_CACHE", str(tmp_path / "cache"))
    for name in ("UD_URL", "WNUT_URL", "TREC_URL"):
        monkeypatch.setattr(published, name, server.url)

    def serve(files):
        for name, content in files.items():
            (server.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (server.folder / name).write_text(content, encoding="latin-1")

    return serve


def test_wnut_is_downloaded_once(serve, server):
    files = ("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated")
    serve({file: f"#\tO\n{file}\tB-product\n\t\n" for file in files})
    for _ in range(2):
        corpus = datasets.WNUT_17(in_memory=False)
        assert tuple(each.get_spans("ner")[0].text for each in corpus.get_all_sentences()) == files
    assert len(datasets.WNUT_17(server.folder).train) == 1 and len(server.requests) == 3


def test_a_treebank_has_flairs_layers(serve):
    splits = ("train", "dev", "test")
    serve({f"UD_English-EWT/master/en_ewt-ud-{split}.conllu": CONLLU for split in splits})
    token = datasets.UD_ENGLISH().test[0][1]
    layers = ("upos", "pos", "lemma", "dependency", "tense", "number")
    assert [token.get_label(x).value for x in layers] == ["VERB", "VBD", "run", "root", "Past", "O"]
    with pytest.raises(StacknerError, match="UD_German-GSD"):
        datasets.UD_GERMAN()


def test_trec_has_six_classes_and_latin_1(serve):
    serve({"train_5500.label": "LOC:city Where is Malmö ?\n", "TREC_10.label": "HUM:ind Who ?\n"})
    corpus = datasets.TREC_6(sample_missing_splits=False)
    assert corpus.train[0].words == ["Where", "is", "Malmö", "?"]
    assert [x.get_label("question_class").value for x in corpus.get_all_sentences()] == [
        "LOC",
        "HUM",
    ]


def test_conll_03_without_a_path_is_looked_for_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STACKNER_CACHE", str(tmp_path))
    with pytest.raises(NotFoundError, match="licence.*conll_03"):
        datasets.CONLL_03()
    (folder := tmp_path / "datasets" / "conll_03").mkdir(parents=True)
    (folder / "eng.train").write_text("Oslo NNP I-NP I-LOC\n")
    assert datasets.CONLL_03().train[0].get_spans("ner")[0].tag == "LOC"


def test_column_corpus_takes_flairs_arguments(tmp_path):
    content = "a header\n<doc>;O\n\nNew York;B-LOC\nBo;B-PER\nIt;B-MISC\n"
    (tmp_path / "train.txt").write_text(content)
    (sentence,) = datasets.ColumnCorpus(
        tmp_path,
        COLUMNS,
        in_memory=False,
        column_delimiter=";",
        label_name_map={"LOC": "place", "MISC": "O"},
        document_separator_token="<doc>",
        skip_first_line=True,
    ).train
    assert [(x.text, x.tag) for x in sentence.get_spans()] == [("New York", "place"), ("Bo", "PER")]
    assert sentence.starts_document and sentence.source.line == 4
    with pytest.raises(ValueError, match="banned_sentences.*Filter"):
        datasets.ColumnCorpus(tmp_path, COLUMNS, banned_sentences=["x"])


def test_classification_corpora_take_flairs_arguments(tmp_path):
    (tmp_path / "train.txt").write_text("__label__1 Fine.\n__label__2 Odd.\n")
    options = {"memory_mode": "full", "label_name_map": {"1": "good"}, "skip_labels": ["2"]}
    (sentence,) = datasets.ClassificationCorpus(tmp_path, tokenizer=False, **options).train
    assert (sentence.words, sentence.tag) == (["Fine."], "good")
    (tmp_path / "train.txt").write_text("".join(f"{n},good,Fine.\n" for n in range(12)))
    with pytest.raises(CorpusError, match="12 different classes"):
        datasets.CSVClassificationCorpus(tmp_path, {0: "label", 2: "text"})


def test_other_names():
    assert all(callable(getattr(datasets, name)) for name in dir(datasets))
    assert datasets.FlairDatapointDataset(sentence := Sentence("a")) == [sentence]
    with pytest.raises(StacknerError, match="read_sentences"):
        datasets.NER_GERMAN_GERMEVAL()
