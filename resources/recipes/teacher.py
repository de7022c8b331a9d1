"""Fine-tune RoBERTa on CoNLL-03's training set, as the teacher of `ner`. Run it again to resume.

usage: teacher.py DATA_FOLDER WORK_FOLDER
"""

import sys
from pathlib import Path

import torch

from stackner import (
    CONLL_03,
    Augmentation,
    Corpus,
    ModelTrainer,
    SequenceTagger,
    TransformerWordEmbeddings,
)


def main(data: Path, work: Path) -> None:
    conll = CONLL_03(data / "conll03")
    torch.manual_seed(0)
    embeddings = TransformerWordEmbeddings("FacebookAI/roberta-base", use_context=True)
    # Leaving the lowest layers as they are saves a quarter of the time.
    network = embeddings.encoder.network
    for module in [network.embeddings, *network.encoder.layer[:3]]:
        module.requires_grad_(False)
    teacher = SequenceTagger(
        embeddings,
        conll.make_label_dictionary("ner"),
        "ner",
        use_rnn=False,
        use_crf=False,
        reproject_embeddings=False,
        word_dropout=0.0,
        locked_dropout=0.0,
    )
    # Changed copies have no context, so the teacher also learns to read a sentence alone.
    augmentation = Augmentation(lower_case=0.04, upper_case=0.01, title_case=0.03, swap_names=0.04)
    ModelTrainer(teacher, Corpus(conll.train, conll.dev, test=[])).fine_tune(
        work / "teacher",
        learning_rate=6e-5,
        max_epochs=3,
        mini_batch_size=36,
        augment=augmentation,
        resume=True,
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
