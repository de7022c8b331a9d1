"""Tags a file on a local Ray, where one of two workers kills itself. usage: SOURCE FOLDER"""

import json
import os
import signal
import sys
from pathlib import Path

import stackner.cli.tag
import stackner.data.streams
from stackner.cli import main
from stackner.ray import connected

source, folder = map(Path, sys.argv[1:])


class FailingJob(stackner.cli.tag.Job):
    def __call__(self, records):
        if any(each.fields["id"] == 300 for each in records) and not (folder / "killed").exists():
            (folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__call__(records)


stackner.cli.tag.Job, stackner.data.streams._WINDOW_CHARACTERS = FailingJob, 5000
assert not main(
    [
        "tag",
        "-i",
        str(source),
        "-o",
        str(folder / "ray.jsonl"),
        "--ray",
        "--workers",
        "2",
        "--find",
        "URL",
    ]
)

with connected("local") as ray:
    items = [json.loads(line) for line in source.open()]
    names = {"dataset": ray.data.from_items(items, override_num_blocks=3)}
    page = (Path(__file__).parent.parent / "docs" / "scale.md").read_text(encoding="utf-8")
    exec(page.split("```python")[1].split("```")[0], names)
    rows = names["tagged"].take_all()
    lines = [json.dumps(row | {"spans": list(row["spans"])}) + "\n" for row in rows]
    (folder / "callable.jsonl").write_text("".join(lines))
