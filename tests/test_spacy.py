"""What spaCy expects of a pipeline component."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

spacy = pytest.importorskip("spacy")
pytest.importorskip("stackner.spacy")  # an installed package needs no import

TEXT = "Mira Okafor visited Lisbon in 1998."
ENTITIES = [("Mira Okafor", "PER"), ("Lisbon", "LOC")]


def entities(doc):
    return [(entity.text, entity.label_) for entity in doc.ents]


@pytest.fixture
def nlp(tmp_path):
    """Its model's file is gone once it is built."""
    source = shutil.copy(Path(__file__).parent / "flair/0.15.1/tagger.pt", tmp_path)
    pipeline = spacy.blank("en")
    pipeline.add_pipe("stackner", config={"model": source})
    Path(source).unlink()
    return pipeline


def test_a_saved_pipeline_holds_its_model(nlp, tmp_path):
    nlp.to_disk(tmp_path / "pipeline")
    assert entities(spacy.load(tmp_path / "pipeline")(TEXT)) == ENTITIES
    rebuilt = type(nlp).from_config(nlp.config).from_bytes(nlp.to_bytes())
    assert entities(rebuilt(TEXT)) == ENTITIES


def test_labels_and_scores(nlp):
    assert {"PER", "LOC"} <= set(nlp.pipe_labels["stackner"])
    gold = {"entities": [(0, 11, "PER"), (20, 26, "ORG")]}
    scores = nlp.evaluate([spacy.training.Example.from_dict(nlp.make_doc(TEXT), gold)])
    assert scores["ents_f"] == 0.5 and scores["ents_per_type"]["PER"]["f"] == 1


def test_two_processes_and_no_torch():
    # spaCy's own plug-ins may import torch, so it is barred only once they have.
    program = """if True:
        import sys
        import spacy, stackner.spacy
        nlp = spacy.blank("en")
        sys.modules["torch"] = None
        nlp.add_pipe("stackner")
        texts = ["Angela Merkel flew to Oslo.", "It rained."] * 4
        alone = [nlp(text).to_json() for text in texts]
        assert [doc.to_json() for doc in nlp.pipe(texts, n_process=2, batch_size=2)] == alone
        assert alone[0]["ents"]
    """
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300)
