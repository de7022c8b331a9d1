"""Fetching from the Hugging Face hub, against a stand-in for it on loopback."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from stackner import Classifier, DownloadError, NotFoundError

constants = pytest.importorskip("huggingface_hub.constants")
FLAIR = Path(__file__).parent / "flair"


class Hub(BaseHTTPRequestHandler):
    """`/owner/name/resolve/revision/file`, from the folder of that revision."""

    def do_HEAD(self):
        repository, _, path = self.path[1:].partition("/resolve/")
        revision, _, name = path.partition("/")
        folder = self.server.folders.get((repository, revision))
        is_found = folder is not None and (folder / name).is_file()
        content = (folder / name).read_bytes() if is_found else b""
        self.send_response(200 if is_found else 404)
        self.send_header("X-Repo-Commit", hashlib.sha1(str(folder).encode()).hexdigest())
        self.send_header("ETag", f'"{hashlib.sha1(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.server.downloads += 1
        content = self.do_HEAD()
        self.wfile.write(content[:10] if self.server.cuts_off else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folders, server.downloads, server.cuts_off = {}, 0, False
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("time.sleep", lambda _: None)  # the client waits between its tries
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def flair_repository(folder, model):
    folder.mkdir()
    shutil.copy(FLAIR / "0.15.1" / model, folder / "pytorch_model.bin")
    return folder


@pytest.mark.parametrize("has_config", [False, True])
def test_revisions_uploads_and_the_cache(hub, tmp_path, has_config):
    first = flair_repository(tmp_path / "first", "tagger.pt")
    second = flair_repository(tmp_path / "second", "pos-nocrf.pt")
    for folder in [first, second] * has_config:
        (folder / "config.json").write_text("{}")
    hub.folders = {("flair/ner-french", revision): first for revision in ("main", "v1")}
    hub.cuts_off = True
    with pytest.raises(DownloadError, match="could not be fetched"):
        Classifier.load("fr-ner")
    hub.cuts_off = False
    assert Classifier.load("fr-ner").label_type == "ner"
    hub.downloads = 0
    assert Classifier.load("flair/ner-french").label_type == "ner" and not hub.downloads

    hub.folders["flair/ner-french", "main"] = second
    assert Classifier.load("flair/ner-french@v1").label_type == "ner"
    assert (newer := Classifier.load("fr-ner").label_type) != "ner"
    with pytest.raises(NotFoundError, match="v2"):
        Classifier.load("flair/ner-french@v2")
    hub.shutdown()
    hub.server_close()
    assert Classifier.load("fr-ner").label_type == newer


def test_sharded_weights(hub, tiny_transformer, tmp_path):
    from transformers import AutoModelForTokenClassification

    whole = tiny_transformer / "ForTokenClassification"
    folder = shutil.copytree(whole, tmp_path / "sharded", ignore=lambda *_: ["model.safetensors"])
    network = AutoModelForTokenClassification.from_pretrained(whole)
    network.save_pretrained(folder, max_shard_size="10KB")
    assert len(list(folder.glob("*.safetensors"))) > 1
    hub.folders["someone/names", "main"] = folder
    found, expected = (Classifier.load(each).tag("Mira left.") for each in ("someone/names", whole))
    assert found.to_dict() == expected.to_dict()
