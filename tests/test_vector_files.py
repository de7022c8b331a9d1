import gzip
import hashlib
import json
import os
import pickle
import urllib.request

import numpy as np
import pytest

from stackner import DownloadError, ModelError, NotFoundError, Sentence, WordEmbeddings

gensim = pytest.importorskip("gensim")
downloader = pytest.importorskip("gensim.downloader")

GLOVE = "oslo 0.5 -1\nmalmö 2 3\n"


def vectors_of(source):
    return WordEmbeddings(source).table(["Oslo", "malmö", "nowhere"]).tolist()


EXPECTED = [[0.5, -1], [2, 3], [0, 0]]


@pytest.mark.parametrize(
    "content",
    [GLOVE, "2 2\n" + GLOVE, "\ufeff" + GLOVE.replace("\n", " \r\n\r\n"), GLOVE + ". . . 1 1"],
)
def test_text(tmp_path, content):
    (tmp_path / "vectors.txt").write_bytes(content.encode())
    assert vectors_of(tmp_path / "vectors.txt") == EXPECTED


def test_what_gensim_holds_and_writes(tmp_path):
    keyed = gensim.models.KeyedVectors(2)
    keyed.add_vectors(["oslo", "malmö"], np.array(EXPECTED[:2]))
    keyed.save_word2vec_format(str(tmp_path / "a.bin"), binary=True)
    keyed.save(str(tmp_path / "b.kv"))
    keyed.save(str(tmp_path / "c.gensim"), separately=["vectors"])
    keyed.save(str(tmp_path / "e.kv.gz"))
    keyed.save(str(tmp_path / "f.kv.bz2"), separately=["vectors"])
    assert vectors_of(keyed) == EXPECTED
    for name in ("a.bin", "b.kv", "c.gensim", "e.kv.gz", "f.kv.bz2"):
        assert vectors_of(tmp_path / name) == EXPECTED
    model = gensim.models.Word2Vec([["oslo", "malmö"]], vector_size=2, min_count=1)
    model.save(str(tmp_path / "d.model"), sep_limit=0)
    assert vectors_of(tmp_path / "d.model")[:2] == model.wv[["oslo", "malmö"]].tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [(GLOVE + "bergen 1", "line 3"), (GLOVE + "a 1 nan", "line 3"), ("9 2\n" + GLOVE, "9 should")],
)
def test_malformed_text(tmp_path, content, message):
    (tmp_path / "vectors.txt").write_text(content, encoding="utf-8")
    with pytest.raises(ModelError, match=f"vectors.txt.*{message}"):
        WordEmbeddings(tmp_path / "vectors.txt")


def test_a_pickle_is_never_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "vectors.kv").write_bytes(pickle.dumps(MakesFolder()))
    with pytest.raises(ModelError, match="vectors.kv"):
        WordEmbeddings(tmp_path / "vectors.kv")
    assert not (tmp_path / "ran").exists()


def test_glove_is_downloaded_once(server, tmp_path, monkeypatch):
    name, packed = "glove-wiki-gigaword-100", gzip.compress(f"2 2\n{GLOVE}".encode())
    (server.folder / name).mkdir()
    (server.folder / name / f"{name}.gz").write_bytes(packed)
    (server.folder / name / "__init__.py").write_text("raise SystemExit('downloaded code ran')")
    entry = {"checksum": hashlib.md5(packed).hexdigest(), "file_name": f"{name}.gz", "parts": 1}
    (server.folder / "list.json").write_text(json.dumps({"models": {name: entry}, "corpora": {}}))
    monkeypatch.setattr(downloader, "BASE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(downloader, "DOWNLOAD_BASE_URL", server.url)
    monkeypatch.setattr(
        downloader, "urlopen", lambda _: urllib.request.urlopen(f"{server.url}/list.json")
    )

    with pytest.raises(NotFoundError, match=name):
        WordEmbeddings("glvoe")
    server.cuts_off = True
    with pytest.raises(DownloadError, match="connection"):
        WordEmbeddings("glove")
    server.cuts_off = False
    assert vectors_of("glove") == EXPECTED
    server.requests.clear()
    assert vectors_of("glove") == EXPECTED and not server.requests


@pytest.mark.parametrize("name", ["a.bin", "whole.model", "apart.model.gz", "vectors.kv"])
def test_fasttext(tmp_path, name):
    model = gensim.models.FastText([["oslo", "rome"]], vector_size=4, min_count=1, bucket=20)
    gensim.models.fasttext.save_facebook_model(model, str(tmp_path / "a.bin"))
    model.save(str(tmp_path / "whole.model"))
    model.save(str(tmp_path / "apart.model.gz"), sep_limit=0)
    model.wv.save(str(tmp_path / "vectors.kv"), sep_limit=0)
    (sentence,) = WordEmbeddings(tmp_path / name).embed(Sentence("rome"))
    assert sentence[0].embedding.tolist() == pytest.approx(model.wv["rome"].tolist(), abs=1e-6)
