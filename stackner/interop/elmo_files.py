from stackner.nn.elmo_files import read_options, read_weights  # noqa: F401
