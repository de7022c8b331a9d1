from stackner.storage.torch_files import is_torch_file  # noqa: F401
