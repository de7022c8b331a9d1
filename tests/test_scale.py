"""Other processes, machines, devices and libraries."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import builders
import numpy as np
import pytest
import torch
from conftest import SAMPLES

from stackner import Classifier, LanguageModel, ModelTrainer, Rules, SequenceTagger
from stackner.cli import main

HERE = Path(__file__).parent
TEXT = "Mira Holt left Oslo."
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "RAY_USAGE_STATS_ENABLED": "0"}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it names Linux's loopback device")


def rounded(line):
    return json.loads(line, parse_float=lambda x: round(float(x), 3))


def test_models_work_under_spawn(ner):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for model in (ner, Classifier.load("sentiment")):
            assert pool.apply(model.tag, [TEXT]).to_dict() == model.tag(TEXT).to_dict()


@on_linux
def test_two_processes_train_like_one(tmp_path):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    for name, launcher in [("one", []), ("two", torchrun)]:
        command = [sys.executable, *launcher, HERE / "train_three_models.py", tmp_path / name]
        subprocess.run(command, env=os.environ | LOOPBACK, check=True, capture_output=True)
    for kind, load in [("tagger", Classifier), ("classifier", Classifier), ("lm", LanguageModel)]:
        one, two = (load.load(tmp_path / name / kind).state_dict() for name in ("one", "two"))
        torch.testing.assert_close(two, one, atol=1e-4, rtol=0)
        assert (tmp_path / "two" / kind / "training.log").read_text().count("Epoch 1:") == 1


@on_linux
def test_ray_gives_the_local_output_though_a_worker_is_killed(tmp_path):
    pytest.importorskip("ray")
    lines = (SAMPLES / "text.txt").read_text(encoding="utf-8").splitlines()
    records = [{"id": index, "text": lines[index % len(lines)]} for index in range(600)]
    (source := tmp_path / "in.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    assert main(["tag", "-i", str(source), "-o", str(tmp_path / "local.jsonl"), "--find=URL"]) == 0
    command = [sys.executable, HERE / "tag_on_failing_ray.py", source, tmp_path]
    subprocess.run(command, env=os.environ | LOOPBACK, check=True, timeout=300)
    local, on_ray, by_callable = (
        list(map(rounded, file.read_bytes().splitlines()))
        for file in (tmp_path / f"{name}.jsonl" for name in ("local", "ray", "callable"))
    )
    assert (tmp_path / "killed").exists()
    assert on_ray == local and sorted(by_callable, key=lambda row: row["id"]) == local


@pytest.mark.parametrize("kind", ["numpy", "pandas", "pyarrow"])
def test_every_batch_for_ray_has_one_schema(kind, ner, tmp_path):
    pytest.importorskip("ray.data")
    import pyarrow.parquet

    from stackner.ray import Tagger

    for number, texts in enumerate([["It rained."], [None, None], [TEXT, None]]):
        batch = {"text": np.array(texts, object)}
        if kind != "numpy":
            batch = pyarrow.table({"text": pyarrow.array(texts, pyarrow.string())})
            batch = batch.to_pandas() if kind == "pandas" else batch
        pyarrow.parquet.write_table(Tagger(ner)(batch), tmp_path / f"{number}.parquet")
    spans = pyarrow.parquet.read_table(tmp_path)["spans"].to_pylist()
    assert spans == [[], [], [], ner.tag(TEXT).to_dict()["spans"], []]


def test_rules_and_masking_for_ray(ner):
    pytest.importorskip("ray.data")
    from stackner.ray import Tagger

    batch = {"text": np.array([f"{TEXT} Ask for T-123.", None], object), "id": np.arange(2)}
    rules = Rules(patterns={"TICKET": r"T-\d+"})
    assert Tagger(ner, rules=rules, masked=True)(batch).to_pydict() == {
        "text": ["<PER_1> left <LOC_1>. Ask for <TICKET_1>.", None],
        "id": [0, 1],
    }
    ((span,), ()) = Tagger(None, rules=rules)(batch)["spans"].to_pylist()
    assert (span["text"], span["label"], span["score"]) == ("T-123", "TICKET", 1.0)


def test_ray_masks_a_found_name_in_the_other_columns_too():
    pytest.importorskip("ray.data")
    import pyarrow

    from stackner.ray import Tagger

    rules = Rules(terms={"PER": "Mira Holt"}, patterns={"PHONE": r"\d{8}"})
    row = {"text": "Mira Holt, 22123456", "cc": [{"mira": "Holt"}], "phone": 22123456, "id": 1}
    table = pyarrow.Table.from_pylist([row, row | {"text": None}])
    masked = Tagger(None, rules=rules, masked=True)(table)
    assert masked.schema == table.schema
    assert masked.to_pylist() == [
        {"text": "<PER_1>, <PHONE_1>", "cc": [{"mira": "<PER_1>"}], "phone": None, "id": 1},
        row | {"text": None},
    ]


@on_linux
class TestForkedWorkers:
    COMMAND = [sys.executable, "-m", "stackner", "tag", "-f", "jsonl"]
    LINES = "".join(f"Mira Holt paid {number} in Oslo.\n" for number in range(8000)).encode()

    @pytest.fixture(autouse=True)
    def compiled(self):
        assert main(["warm-up", "-m", "ner", "upos"]) == 0

    def test_they_give_the_output_of_one_process(self):
        one, two = (
            subprocess.check_output(
                self.COMMAND, input=self.LINES, env=os.environ | {"OMP_NUM_THREADS": count}
            ).splitlines()
            for count in "12"
        )
        assert len(one) == 8000 and list(map(rounded, two)) == list(map(rounded, one))

    @pytest.mark.parametrize("victim", ["parent", "worker"])
    def test_nothing_waits_for_a_process_that_was_killed(self, victim, tmp_path):
        (source := tmp_path / "in.txt").write_bytes(self.LINES * 20)
        with subprocess.Popen(
            [*self.COMMAND, "-i", source],
            env=os.environ | {"OMP_NUM_THREADS": "2"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as tag:
            for _ in range(7000):
                tag.stdout.readline()
            workers = Path(f"/proc/{tag.pid}/task/{tag.pid}/children").read_text().split()
            os.kill(tag.pid if victim == "parent" else int(workers[-1]), signal.SIGKILL)
            _, errors = tag.communicate(timeout=60)  # a worker that lived would hold the pipes
        assert victim == "parent" or (tag.returncode == 1 and b"was killed" in errors)


def test_the_spacy_component():
    spacy = pytest.importorskip("spacy")
    import stackner.spacy  # noqa: F401  (an installed package needs no import)

    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "CITY", "pattern": "Oslo"}])
    nlp.add_pipe("stackner")
    for doc in [nlp(TEXT), list(nlp.pipe(["", TEXT]))[1]]:
        assert [(e.text, e.label_) for e in doc.ents] == [("Mira Holt", "PER"), ("Oslo", "CITY")]
        assert len(doc.spans["stackner"].attrs["scores"]) == 2


def test_an_exported_folder_loads_by_its_hub_id(server, tmp_path):
    model = builders.opinionated_tagger()
    model.export(folder := server.folder / "someone/names/resolve/main")
    assert "Labels: PER, LOC, ORG" in (folder / "README.md").read_text()
    hub = {"HF_ENDPOINT": server.url, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
    hub["HF_HUB_ETAG_TIMEOUT"] = "10"
    command = [sys.executable, "-m", "stackner", "tag", "-m", "someone/names", "-f", "jsonl", TEXT]
    spans = json.loads(subprocess.check_output(command, env=os.environ | hub))["spans"]
    assert spans == [pytest.approx(span, abs=1e-4) for span in model.tag(TEXT).to_dict()["spans"]]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
class TestOnCuda:
    @pytest.mark.parametrize("precision", ["float32", "bfloat16"])
    @pytest.mark.parametrize("name", ["ner", "upos", "sentiment"])
    def test_prediction(self, name, precision):
        found = Classifier.load(name, "cuda", precision).tag(TEXT)
        assert str(found) == str(Classifier.load(name).tag(TEXT))

    def test_training(self, corpus, tmp_path):
        tagger = builders.tagger()
        losses = ModelTrainer(tagger, corpus).train(tmp_path, device="cuda")["dev_loss_history"]
        assert tagger.device.type == "cuda" and min(losses) < losses[0]
        assert SequenceTagger.load(tmp_path).device.type == "cpu"

    def test_every_trainer(self, tmp_path):
        subprocess.run(
            [sys.executable, HERE / "train_three_models.py", tmp_path, "cuda"], check=True
        )
        assert LanguageModel.load(tmp_path / "lm", "cuda").generate_text("a", 5)[0].startswith("a")
