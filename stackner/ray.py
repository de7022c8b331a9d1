"""Bulk tagging on Ray."""

import itertools
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from stackner.data.masking import Masks
from stackner.data.streams import in_order
from stackner.extras import import_extra
from stackner.files import PathLike
from stackner.models import Classifier
from stackner.rules import Rules
from stackner.runtime.threads import limit_workers

_MOST_RETRIES = 3


class Tagger:
    """For `dataset.map_batches(Tagger, fn_constructor_kwargs={...})`: each worker loads the model
    once, and adds the column `spans` or, for a classifier, `labels`.

    With `masked`, it adds nothing, masks the texts, and masks their names in the other columns.
    With `model=None`, the `rules` tag alone.
    """

    def __init__(
        self,
        model: PathLike | Classifier | Rules | None = "ner",
        column: str = "text",
        device: str | None = None,
        precision: str = "auto",
        threshold: float = 0.0,
        rules: Rules | PathLike | None = None,
        masked: bool = False,
    ) -> None:
        self.column, self.masked = column, masked
        if isinstance(rules, str | os.PathLike):
            rules = Rules.load(rules)
        if model is None or model == "none":
            if rules is None:
                raise ValueError("With no model there is nothing to tag with. Pass rules.")
            model = rules
        if isinstance(model, str | os.PathLike):
            model = Classifier.load(model, device, precision)
        self.model: Any = model
        self._settings = (
            {} if isinstance(model, Rules) else {"threshold": threshold, "rules": rules}
        )
        if masked and not self.model.splits_sentences:
            raise ValueError(
                "Masking needs spans, and this model labels whole texts. Use a tagger."
            )

    def __call__(self, batch: Any) -> Any:
        """An Arrow table, whose new column has the same type whatever is found in the batch.

        A row whose text is missing gets no labels.
        """
        import pyarrow
        from ray.data.block import BlockAccessor

        table = BlockAccessor.for_block(BlockAccessor.batch_to_block(batch)).to_arrow()
        given = pyarrow.array(table[self.column].to_pylist(), from_pandas=True).to_pylist()
        documents = self.model.pipe([text or "" for text in given], **self._settings)
        string, number = pyarrow.string(), pyarrow.int64()
        if self.masked:
            rows = [(Masks([each]), each) for each in documents]
            masked = [
                text and masks.apply(each) for text, (masks, each) in zip(given, rows, strict=True)
            ]
            table = _with_column(table, self.column, pyarrow.array(masked, string))
            return _masked_others(table, self.column, [masks for masks, _ in rows])
        if pyarrow.types.is_null(table[self.column].type):
            table = _with_column(table, self.column, pyarrow.array(given, string))
        name, parts = "labels", {"label": string, "score": pyarrow.float64()}
        if self.model.splits_sentences:
            name, parts = "spans", {"text": string, "start": number, "end": number} | parts
        found = [document.to_dict().get(name, []) for document in documents]
        return _with_column(table, name, pyarrow.array(found, pyarrow.list_(pyarrow.struct(parts))))


def _masked_others(table: Any, tagged: str, rows: list[Masks]) -> Any:
    import pyarrow

    for field in table.schema:
        if field.name != tagged and not isinstance(field.type, pyarrow.BaseExtensionType):
            given = table[field.name].to_pylist()
            masked = [
                masks.apply_to_value(value, keeps_types=True)
                for masks, value in zip(rows, given, strict=True)
            ]
            if masked != given:
                table = _with_column(table, field.name, pyarrow.array(masked, field.type))
    return table


def _with_column(table: Any, name: str, values: Any) -> Any:
    if name in table.column_names:
        return table.set_column(table.column_names.index(name), name, values)
    return table.append_column(name, values)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    if address == "local":
        # Ray reads these on import. The first keeps every port of a local Ray on loopback.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = import_extra("ray", "ray", "Tagging on Ray")
    options = {"include_dashboard": False} if address == "local" else {}
    ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    try:
        yield ray
    finally:
        ray.shutdown()


class _Worker:
    job: Any = None

    def run(self, shared: list[Any], items: list[Any]) -> Any:
        """`shared` holds a reference to the job, which a new or restarted worker fetches once."""
        if self.job is None:
            import ray

            limit_workers(1)  # this process is ours, and has one core
            self.job = ray.get(shared[0])
        return self.job(items)


def map_on_ray(
    job: Callable[[list[Any]], Any],
    runs: Iterable[list[Any]],
    address: str,
    workers: int | None,
    gpus: int,
) -> Iterator[Any]:
    """`job` of each run, in order, on one-core workers. A run whose worker dies is done again.

    `job` and the runs travel through Ray's store, so the workers need none of the user's files.
    """
    with connected(address) as ray:
        available = int(ray.cluster_resources().get("GPU" if gpus else "CPU", 1))
        count = min(workers or available, available)
        worker = ray.remote(
            num_cpus=1, num_gpus=gpus, max_restarts=-1, max_task_retries=_MOST_RETRIES
        )(_Worker)
        shared = [ray.put(job)]
        # Each is started only when its first turn comes, so a short input starts few.
        turns = itertools.cycle(worker.remote() for _ in range(count))
        try:
            yield from in_order(
                lambda run: next(turns).run.remote(shared, run).future(), runs, 2 * count
            )
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayActorError as error:
            cause = str(error).strip().rpartition("\n")[2]
            raise OSError(
                f"A Ray worker keeps dying ({cause}). Check that each node has this version of "
                "stackner, and memory to spare."
            ) from error
