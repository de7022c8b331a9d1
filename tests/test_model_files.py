import json
import random

import builders
import pytest
import torch
from conftest import ROOT
from safetensors.torch import save

from stackner import Classifier, ModelError, NotFoundError, SequenceTagger
from stackner.storage import store


def flip_a_bit(content):
    return content[:-3000] + bytes([content[-3000] ^ 1]) + content[-2999:]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: b"", "empty"),
        (lambda content: content[:-100], "cut short"),
        (flip_a_bit, "checksum"),
        (lambda content: b"<!DOCTYPE html><p>Log in", "HTML"),
        (lambda content: save({"weight": torch.zeros(1)}), "another library"),
        (
            lambda content: content.replace(b'"stackner_format":"1"', b'"stackner_format":"9"'),
            "Upgrade",
        ),
    ],
)
def test_a_damaged_file_is_named(tmp_path, damage, message):
    path = tmp_path / "mine.safetensors"
    builders.tagger().save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ModelError, match=f"mine.safetensors.*{message}"):
        SequenceTagger.load(path)


def test_wrong_names_and_kinds(tmp_path):
    with pytest.raises(NotFoundError, match="'nre'.*one of: ner"):
        SequenceTagger.load("nre")
    with pytest.raises(NotFoundError, match="has no model.safetensors"):
        SequenceTagger.load(tmp_path)
    with pytest.raises(ModelError, match="holds a LanguageModel, not a SequenceTagger"):
        SequenceTagger.load("news-forward-small")


def test_a_file_cannot_name_code_to_import(tmp_path):
    description = {"model": {"class": "os.system", "arguments": {}}, "facts": {}}
    store.write_file(tmp_path / "model", "SequenceTagger", description, {})
    with pytest.raises(ModelError, match="needs the class os.system"):
        SequenceTagger.load(tmp_path / "model")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    builders.tagger().save(tmp_path / "model")
    before = (tmp_path / "model").read_bytes()
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        builders.tagger().save(tmp_path / "model")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    "name", ["format-1/tagger.safetensors", "flair/0.15.1/tagger.pt", "flair/0.4.2/tagger.pt"]
)
def test_random_damage_gives_a_model_or_a_clear_error(name, tmp_path):
    rng, content, refused = random.Random(name), (ROOT / "tests" / name).read_bytes(), 0
    for _ in range(150):
        at = rng.randrange(rng.choice([300, 3000, len(content)]))
        rest = content[at + rng.choice([1, 1, 1, 8, len(content)]) :]
        (tmp_path / "mine").write_bytes(content[:at] + rng.randbytes(1) + rest)
        try:
            assert SequenceTagger.load(tmp_path / "mine").label_names
        except ModelError as error:
            assert "mine" in str(error)
            refused += 1
    assert refused > 50


@pytest.mark.parametrize("name", ["tagger", "classifier"])
def test_models_of_format_version_1_load(name):
    """These files stand for those that users have saved. Never write them again."""
    folder = ROOT / "tests" / "format-1"
    expected = json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
    model = Classifier.load(folder / f"{name}.safetensors", precision="float32")
    found = model.tag(expected["text"]).to_dict()
    assert model.facts.trained_labels
    for key in ("spans", "labels"):
        assert found.get(key, []) == [pytest.approx(x, abs=1e-3) for x in expected.get(key, [])]
