import json
import random
import zlib

import builders
import numpy as np
import pytest
import torch
from conftest import ROOT
from safetensors import safe_open
from safetensors.torch import save

from stackner import (
    Classifier,
    Dictionary,
    FlairEmbeddings,
    ModelError,
    NotFoundError,
    SequenceTagger,
    StackedEmbeddings,
    WordEmbeddings,
)
from stackner.data.batch import Batch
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


def test_a_users_model_is_never_mistaken_for_a_bundled_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ner").mkdir()
    (tmp_path / "ner" / "train.txt").write_text("Oslo B-LOC\n")
    assert "MISC" in SequenceTagger.load("ner").label_names
    builders.tagger().export("ner")
    with pytest.raises(ModelError, match='both.*"./ner".*"bundled:ner"'):
        SequenceTagger.load("ner")
    assert "MISC" not in SequenceTagger.load("./ner").label_names
    assert "MISC" in SequenceTagger.load("bundled:ner").label_names


def test_a_saved_bundled_model_stands_alone(tmp_path, monkeypatch):
    model = SequenceTagger.load("upos")
    model.save(tmp_path / "model")
    expected = model.state_dict()
    monkeypatch.setattr("stackner.storage.store.bundled_files", dict)
    torch.testing.assert_close(SequenceTagger.load(tmp_path / "model").state_dict(), expected)


class ScaledFlair(FlairEmbeddings):
    def __init__(self, path, *, scale=2.0):
        super().__init__(path, with_whitespace=False)
        self.scale = scale

    def forward(self, batch):
        return super().forward(batch) * self.scale


class PlainWords(WordEmbeddings):
    def __init__(self):
        super().__init__(builders.word_embeddings().table, lower_capitalized=True)


class SmallTagger(SequenceTagger):
    def __init__(self, parts, *types, **options):
        super().__init__(StackedEmbeddings(parts), Dictionary(items=types), "ner", 7, **options)
        self.sharpness = torch.nn.Parameter(torch.rand(()) + 20)

    def forward(self, batch, vectors=None):
        return super().forward(batch, vectors) * self.sharpness


class RenamedTagger(SequenceTagger):
    pass


@pytest.mark.parametrize("has_own_constructor", [True, False])
def test_subclasses_load_without_the_files_they_were_made_from(has_own_constructor, tmp_path):
    builders.language_model().save(tmp_path / "lm")
    parts = [ScaledFlair(tmp_path / "lm", scale=30.0), PlainWords()]
    if has_own_constructor:
        model = SmallTagger(parts, "PER", "LOC", use_crf=False)
    else:
        model = RenamedTagger(StackedEmbeddings(parts), Dictionary(items=["PER"]), "ner", 7)
    model.add_labels(["ORG"])
    model.save(tmp_path / "model")
    (tmp_path / "lm").unlink()
    loaded, batch = SequenceTagger.load(tmp_path / "model"), Batch(builders.random_sentences(5))
    assert type(loaded) is type(model) and loaded.label_names == model.label_names
    found = np.concatenate([each.emissions for each in loaded.predictions(batch.sentences)])
    np.testing.assert_allclose(found, model.eval()(batch).detach(), atol=1e-3)


def test_a_frozen_part_that_two_embeddings_share_loads(tmp_path):
    lm = builders.language_model().requires_grad_(False)
    model = builders.tagger(
        StackedEmbeddings([FlairEmbeddings(lm), FlairEmbeddings(lm, False, False)])
    )
    model.save(tmp_path / "model")
    first, second = SequenceTagger.load(tmp_path / "model").embeddings.parts()
    assert first.lm is second.lm


def edited(tmp_path, edit, **options):
    """A tagger's file, after `edit` has changed its description or arrays."""
    builders.tagger(**options).save(path := tmp_path / "mine")
    kind, description, arrays = store.read_file(path)
    edit(description["model"]["arguments"], arrays)
    store.write_file(path, kind, description, arrays)
    return path


@pytest.mark.parametrize("rnn_type", ["LSTM", "GRU"])
@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("FlairEmbeddings", {"model": "news-forward", "with_whitespace": True}),
        ("WordEmbeddings", {"embeddings": "vectors.txt"}),
        ("PooledFlairEmbeddings", {"contextual_embeddings": "lm.pt"}),
        ("ELMoEmbeddings", {"options_file": "options.json", "weight_file": None}),
        ("TransformerWordEmbeddings", {"model": "someone/encoder"}),
        ("TransformerWordEmbeddings", {}),
    ],
)
def test_a_file_cannot_name_another_or_a_download(kind, arguments, rnn_type, tmp_path, monkeypatch):
    monkeypatch.setattr("socket.socket", None)
    part = {"class": kind, "arguments": arguments}
    path = edited(tmp_path, lambda tagger, _: tagger.update(embeddings=part), rnn_type=rnn_type)
    with pytest.raises(ModelError, match="mine.*not in the file"):
        SequenceTagger.load(path)


@pytest.mark.parametrize("rnn_type", ["LSTM", "GRU"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda tagger, _: tagger.update(hidden_size=600_000),
        lambda tagger, _: tagger.update(rnn_layers=10**9),
        lambda tagger, _: tagger.update(reproject_embeddings=10**10),
        lambda tagger, _: tagger["tag_dictionary"].update(items=[*map(str, range(30_000))]),
        lambda _, arrays: arrays.update({"output.bias": arrays["output.bias"].view(np.int32)}),
        lambda _, arrays: arrays.update({"output.weight": arrays["output.weight"].T}),
        lambda tagger, _: tagger.update(use_crf=False),
        lambda _, arrays: arrays.pop("head.transitions"),
    ],
)
def test_shapes_and_types_are_checked_before_anything_is_built(edit, rnn_type, tmp_path):
    with pytest.raises(ModelError, match="mine.*do not fit"):
        SequenceTagger.load(edited(tmp_path, edit, rnn_type=rnn_type))


def test_a_file_in_bfloat16_loads(tmp_path):
    model = builders.tagger()
    model.save(path := tmp_path / "model")
    tensors = {name: each.bfloat16() for name, each in model.state_dict().items()}
    with safe_open(path, "pt") as file:
        header, stored = file.metadata(), {**tensors}
        stored["__description__"] = file.get_tensor("__description__")
    raw = b"".join(
        stored[name].flatten().view(torch.uint8).numpy().tobytes() for name in sorted(stored)
    )
    path.write_bytes(save(stored, header | {"crc32": f"{zlib.crc32(raw):08x}"}))
    torch.testing.assert_close(SequenceTagger.load(path).state_dict(), tensors, check_dtype=False)
