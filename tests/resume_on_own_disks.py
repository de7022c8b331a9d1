"""Under torchrun, each process has a folder that the others cannot see. usage: FOLDER"""

import os
import sys
from pathlib import Path

import builders
import torch

from stackner import ModelTrainer

root, rank = Path(sys.argv[1]), os.environ["RANK"]
for epochs in (1, 2):
    torch.manual_seed(0)
    teacher = builders.opinionated_tagger(embeddings=builders.one_hot())
    student, texts = builders.tagger(builders.one_hot()), builders.random_sentences(40)
    ModelTrainer(student).distill(root / rank, teacher, texts, max_epochs=epochs, resume=True)
torch.save(student.state_dict(), root / f"weights-{rank}.pt")
