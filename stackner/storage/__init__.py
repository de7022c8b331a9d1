"""From a model's name to its description and arrays."""
