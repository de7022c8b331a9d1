from stackner.storage.vector_files import read_vectors  # noqa: F401
