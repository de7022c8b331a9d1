"""The formats and names of other libraries."""
