"""Find names with the bundled model or, given a training folder as an argument, your own."""

import sys

from stackner import Sentence, SequenceTagger

tagger = SequenceTagger.load(sys.argv[1] if len(sys.argv) > 1 else "ner")

sentence = Sentence("I studied in University of Washington.")
tagger.predict(sentence)
for span in sentence.get_spans("ner"):
    print(span)

texts = ["Mira Holt left Oslo. She now works for Siemens.", "It rained in Lisbon."]
for document in tagger.pipe(texts):
    for span in document.get_spans():
        print(f"{span.start:3} {span.end:3} {span.tag:4} {span.score:.2f} {span.text}")
