import gzip
import json
import os
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from stackner import DownloadError, ModelError, NotFoundError, WordEmbeddings

# gensim 4.4 wrote these files, and the vectors that it reads from each: see write.py there.
FILES = Path(__file__).parent / "vectors"
AS_GENSIM_READS = json.loads((FILES / "expected.json").read_text(encoding="utf-8"))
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


@pytest.mark.parametrize("name", AS_GENSIM_READS)
def test_what_gensim_writes(name):
    expected, table = AS_GENSIM_READS[name], WordEmbeddings(FILES / name).table
    assert table.words == list(expected)
    assert table(table.words).numpy() == pytest.approx(np.array([*expected.values()]), abs=1e-6)


def test_keyed_vectors_in_memory():
    rows = {"oslo": 0, "malmö": 1}
    keyed = SimpleNamespace(index_to_key=[*rows], key_to_index=rows, vectors=np.array(EXPECTED))
    assert vectors_of(keyed) == EXPECTED


def test_word2vec_with_a_line_break_after_each_vector(tmp_path):
    rows = zip(["oslo", "malmö"], np.array(EXPECTED[:2], "<f4"), strict=True)
    content = b"".join(b"%s %s\n" % (word.encode(), row.tobytes()) for word, row in rows)
    (tmp_path / "a.bin.gz").write_bytes(gzip.compress(b"2 2\n" + content))
    assert vectors_of(tmp_path / "a.bin.gz") == EXPECTED


@pytest.mark.parametrize("name", ["word2vec.bin", "fasttext.bin"])
@pytest.mark.parametrize("length", [3, 20, 95, 130])
def test_a_binary_file_that_is_cut_short(tmp_path, name, length):
    (tmp_path / name).write_bytes((FILES / name).read_bytes()[:length])
    with pytest.raises(ModelError, match=f"{name} is not a whole"):
        WordEmbeddings(tmp_path / name)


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
    monkeypatch.setenv("GENSIM_DATA_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("stackner.storage.downloads.GENSIM_URL", server.url)

    with pytest.raises(NotFoundError, match=name):
        WordEmbeddings("glvoe")
    server.cuts_off = True
    with pytest.raises(DownloadError, match="cut short"):
        WordEmbeddings("glove")
    server.cuts_off = False
    assert vectors_of("glove") == EXPECTED
    server.requests.clear()
    assert vectors_of("glove") == EXPECTED and not server.requests
