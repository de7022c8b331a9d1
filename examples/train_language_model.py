"""Train a tiny character language model in each direction, then sample text from them.

Point TEXT at some megabytes of your own tokenised text, and raise the size, for useful models.
"""

from pathlib import Path

from stackner import Dictionary, LanguageModel, LanguageModelTrainer, TextCorpus

TEXT = Path(__file__).parent.parent / "resources" / "samples" / "text.txt"
OUTPUT = Path("work/examples")


def train_language_model(direction: str) -> LanguageModel:
    is_forward, characters = direction == "forward", Dictionary.load("chars")
    model = LanguageModel(characters, is_forward, hidden_size=96)
    trainer = LanguageModelTrainer(model, TextCorpus(TEXT, characters, is_forward))
    trainer.train(OUTPUT / direction, sequence_length=32, mini_batch_size=8, max_epochs=15)
    return model


if __name__ == "__main__":
    forward, backward = train_language_model("forward"), train_language_model("backward")
    print(forward.generate_text("The ", number_of_characters=60, temperature=0.5)[0])
    print(backward.generate_text(" in Oslo .", number_of_characters=60, temperature=0.5)[0])
    print(f"Perplexity: {forward.calculate_perplexity('The train was late .'):.2f}")
