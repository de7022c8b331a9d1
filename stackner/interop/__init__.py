"""Converters from the models of Flair and of the transformers library to ours."""
