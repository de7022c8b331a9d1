import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch

from stackner import ColumnCorpus, SequenceTagger
from stackner.runtime.jit import wait_for_kernels

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "resources" / "samples"


@pytest.fixture(autouse=True, scope="session")
def compiled():
    """So that no test runs half in NumPy and half compiled."""
    wait_for_kernels()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def ner():
    return SequenceTagger.load("ner")


@pytest.fixture
def corpus():
    return ColumnCorpus(SAMPLES / "ner", {0: "text", 1: "ner"})


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public corpora are not in ../shared/data")
    return folder


class Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, destination):
        self.server.requests.append(self.path)
        content = source.read()
        destination.write(content[: len(content) // 2] if self.server.cuts_off else content)

    def end_headers(self):
        # What the Hugging Face client requires of a hub.
        self.send_header("ETag", '"1234"')
        self.send_header("X-Repo-Commit", "a" * 40)
        super().end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `server.folder` at `server.url`, on loopback; `cuts_off` drops half of each reply."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "served"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.folder, server.url = folder, f"http://127.0.0.1:{server.server_port}"
        server.requests, server.cuts_off = [], False
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session", params=["Bert", "Roberta"])
def tiny_transformer(request, tmp_path_factory):
    """A folder that holds a bare model and both kinds of classifier."""
    transformers = pytest.importorskip("transformers")
    from tokenizers import BertWordPieceTokenizer, ByteLevelBPETokenizer

    family, root = request.param, tmp_path_factory.mktemp("transformer")
    if family == "Bert":
        trained = BertWordPieceTokenizer(lowercase=False)
        trained.train(str(SAMPLES / "text.txt"), vocab_size=200, show_progress=False)
    else:
        trained = ByteLevelBPETokenizer()
        specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        trained.train(str(SAMPLES / "text.txt"), 400, show_progress=False, special_tokens=specials)
    config = getattr(transformers, f"{family}Config")(
        vocab_size=400,
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=24,
        max_position_embeddings=40,
        initializer_range=0.3,
        id2label=dict(enumerate(["I-PER", "O", "B-PER"])),
    )
    torch.manual_seed(0)
    for head in ("Model", "ForTokenClassification", "ForSequenceClassification"):
        getattr(transformers, family + head)(config).save_pretrained(root / head)
        trained.save_model(str(root / head))
    return root
