"""An HTTP service that tags and masks text. Run `gunicorn` in this folder.

POST {"text": "…"} to /tag or /mask, or {"texts": ["…", …]} to get a list of results.
"""

import os
from collections.abc import Callable
from typing import Any

from flask import Flask, abort, request
from werkzeug.exceptions import HTTPException

import stackner

LARGEST_REQUEST = 1_000_000  # bytes
MOST_TEXTS = 10_000

# Loaded once, before gunicorn forks its workers, which then share the memory.
tagger = stackner.load(os.environ.get("STACKNER_MODEL", "ner"))
contact_details = stackner.Rules(find=["EMAIL", "PHONE"])
tagger.tag("The first call prepares the weights.", rules=contact_details)

app = Flask(__name__)
app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST


@app.post("/tag")
def tag() -> Any:
    return answer(lambda document: document.to_dict())


@app.post("/mask")
def mask() -> Any:
    return answer(lambda document: {"text": document.masked()}, rules=contact_details)


@app.get("/health")
def health() -> Any:
    return {"status": "ok"}


@app.errorhandler(HTTPException)
def as_json(error: HTTPException) -> Any:
    return {"error": error.description}, error.code


def answer(result_of: Callable[[stackner.Document], Any], rules: Any = None) -> Any:
    try:
        body = request.get_json(force=True)
    except RecursionError:
        body = None
    match body:
        case {"text": str(text)}:
            return result_of(tagger.tag(text, rules=rules))
        case {"texts": list(texts)} if len(texts) > MOST_TEXTS:
            abort(413, f"Send at most {MOST_TEXTS} texts at a time.")
        case {"texts": list(texts)} if all(isinstance(text, str) for text in texts):
            return list(map(result_of, tagger.pipe(texts, rules=rules)))
    abort(400, 'Send {"text": "..."} or {"texts": ["...", "..."]}.')
