"""Word vectors from the word-piece tables of tiny encoders."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import ROOT, SAMPLES
from safetensors.torch import save_file

from stackner import ModelError, Sentence, SequenceTagger, SubwordEmbeddings
from stackner.cli import main
from stackner.data.batch import Batch

tokenizers = pytest.importorskip("tokenizers")
TEXT = (SAMPLES / "text.txt").read_text(encoding="utf-8")
ODD_WORDS = ["Zoë", "東京", "e-mail", "\u200b", "New York", "\ud83d", "x" * 5000, "[SEP]"]
TOKENIZERS = {
    "wordpiece": lambda: tokenizers.BertWordPieceTokenizer(lowercase=False),
    "uncased": tokenizers.BertWordPieceTokenizer,
    "bytes": tokenizers.ByteLevelBPETokenizer,
    "unigram": tokenizers.SentencePieceUnigramTokenizer,
    "suffixed": tokenizers.CharBPETokenizer,
}


def save_encoder(folder, kind):
    """Only what is read of one. Returns its tokenizer and table."""
    tokenizer = TOKENIZERS[kind]()
    tokenizer.train_from_iterator([TEXT + " Zoë e-mail"], vocab_size=500, show_progress=False)
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    table = torch.randn(tokenizer.get_vocab_size(), 12).bfloat16()
    save_file({"bert.embeddings.word_embeddings.weight": table}, folder / "model.safetensors")
    (folder / "config.json").write_text("{}")
    return tokenizer, table.float()


def vectors(embeddings, words):
    return embeddings(Batch([Sentence(words)]))


def cuts(embeddings, word):
    table = embeddings.table
    return [table.pieces[row] for row in table.matcher(word)]


@pytest.mark.parametrize("kind", ["wordpiece", "uncased"])
def test_wordpiece_cuts_are_the_tokenizers_own(kind, tmp_path):
    tokenizer, _ = save_encoder(tmp_path, kind)
    embeddings = SubwordEmbeddings(tmp_path)
    for word in {*TEXT.split(), "Zoë", "Bergen-based"}:
        own = tokenizer.encode(word, add_special_tokens=False).tokens
        assert cuts(embeddings, word) == [f" {piece}".removeprefix(" ##") for piece in own]


@pytest.mark.parametrize("kind", ["bytes", "unigram"])
def test_other_cuts_spell_the_word_in_as_few_pieces(kind, tmp_path):
    tokenizer, _ = save_encoder(tmp_path, kind)
    embeddings, words = SubwordEmbeddings(tmp_path), [*TEXT.split(), "Zoë"]
    for word in words:
        spelt = "".join(cuts(embeddings, word)).strip()
        assert (spelt.encode("latin-1").decode() if kind == "bytes" else spelt) == word
    count = sum(len(cuts(embeddings, word)) for word in words)
    assert count <= 1.05 * len(tokenizer.encode(" ".join(words)).ids)


def test_vectors_keep_the_tables_angles(tmp_path):
    tokenizer, table = save_encoder(tmp_path, "wordpiece")
    words = ["the", "Bergen", "harbourside", "of", "unlikely"]
    units = torch.nn.functional.normalize(table - table.mean(0))
    rows = [units[tokenizer.encode(word, add_special_tokens=False).ids] for word in words]
    blocks = vectors(SubwordEmbeddings(tmp_path, 36), words).split(12, 1)
    pools = [lambda each: each.sum(0), lambda each: each[0], lambda each: each[-1]]
    for found, pool in zip(blocks, pools, strict=True):
        angles = (
            torch.cosine_similarity(each[:, None], each, 2)
            for each in (found, torch.stack([*map(pool, rows)]))
        )
        torch.testing.assert_close(*angles, atol=0.02, rtol=0)


@pytest.mark.parametrize("kind", ["wordpiece", "bytes", "unigram"])
@pytest.mark.parametrize("length", [5, 12, 19])
def test_every_word_has_a_vector_of_its_own(kind, length, tmp_path):
    save_encoder(tmp_path, kind)
    embeddings = SubwordEmbeddings(tmp_path, embedding_length=length)
    together = vectors(embeddings, ODD_WORDS)
    assert together.shape == (len(ODD_WORDS), length) and together.isfinite().all()
    assert torch.equal(together, torch.cat([vectors(embeddings, [word]) for word in ODD_WORDS]))


def test_older_files_give_the_same_vectors(tmp_path):
    tokenizer, table = save_encoder(tmp_path / "new", "wordpiece")
    (old := tmp_path / "old").mkdir()
    tokenizer.save_model(str(old))
    torch.save({"embeddings.word_embeddings.weight": table.bfloat16()}, old / "pytorch_model.bin")
    found = [vectors(SubwordEmbeddings(tmp_path / name), ["Bergen"]) for name in ("new", "old")]
    torch.testing.assert_close(*found, atol=0.03, rtol=0)


def test_refusals(tmp_path):
    save_encoder(tmp_path, "suffixed")
    with pytest.raises(ModelError, match="no WordPiece, byte-level BPE or SentencePiece"):
        SubwordEmbeddings(tmp_path)
    save_encoder(tmp_path, "bytes")
    with pytest.raises(ValueError, match="at most 36"):
        SubwordEmbeddings(tmp_path, embedding_length=37)
    (tmp_path / "model.safetensors").write_bytes(b"<html>")
    with pytest.raises(ModelError, match="not a whole model"):
        SubwordEmbeddings(tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(ModelError, match="no tokenizer.json"):
        SubwordEmbeddings(tmp_path)


def test_a_trained_model_stands_alone_and_needs_no_torch(tmp_path):
    save_encoder(encoder := tmp_path / "encoder", "unigram")
    data = [f"--{split}={SAMPLES / 'ner' / split}.txt" for split in ("train", "dev")]
    output = str(tmp_path / "model")
    assert main(["train", *data, "--embeddings", str(encoder), "--epochs=8", "-o", output]) == 0
    shutil.rmtree(encoder)
    model, sentence = SequenceTagger.load(output, precision="float32"), Sentence(TEXT[:200])
    plain = model(Batch([sentence])).detach().numpy()
    np.testing.assert_allclose(model.predictions([sentence])[0].emissions, plain, atol=1e-3)
    program = f"""if True:
        import json, sys
        sys.modules.update(dict.fromkeys(["torch", "tokenizers", "huggingface_hub"]))
        import stackner
        found = stackner.load({output!r}, precision="float32").tag({TEXT[:400]!r}).get_spans()
        print(json.dumps([span.text for span in found]))
    """
    found = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    assert found and found == [span.text for span in model.tag(TEXT[:400]).get_spans()]


@pytest.mark.parametrize("tiny_transformer", ["Bert"], indirect=True)
def test_the_recipe(tiny_transformer, tmp_path):
    command = [sys.executable, ROOT / "examples/any_language.py", "--output", tmp_path]
    command += ["--encoder", tiny_transformer / "Model", "--text", SAMPLES / "text.txt"]
    command += ["--epochs=1", "--teacher-epochs=1", "--lm-epochs=1"]
    assert "Dev F1" in subprocess.check_output(command, text=True)
    assert len(SequenceTagger.load(tmp_path / "student").embeddings.parts()) == 3
