"""What `stackner tag -f jsonl -i FILE` does, in spaCy on two processes."""

import json
import multiprocessing
import sys

import spacy
from tagging_worker import UNUSED_SPACY_PARTS

multiprocessing.set_start_method("fork")  # its workers then start soonest
nlp = spacy.load("en_core_web_sm", exclude=UNUSED_SPACY_PARTS)
with open(sys.argv[1], encoding="utf-8") as lines:
    for document in nlp.pipe((line.rstrip("\n") for line in lines), batch_size=256, n_process=2):
        spans = [[each.text, each.start_char, each.end_char, each.label_] for each in document.ents]
        print(json.dumps({"text": document.text, "spans": spans}))
