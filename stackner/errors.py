"""The errors that a user can mend. Each message names the cause and the remedy."""


class StacknerError(Exception):
    """Base of every error that stackner raises about a file, a name or a download."""


class ModelError(StacknerError, ValueError):
    """A model or vector file is damaged, of the wrong kind or cannot be run faithfully."""


class CorpusError(StacknerError, ValueError):
    """Training or evaluation data is malformed."""


class NotFoundError(StacknerError, FileNotFoundError):
    """A path does not exist, or a name is unknown."""


class DownloadError(StacknerError, OSError):
    """A download failed and the cache has no copy."""


class MissingExtraError(StacknerError, ImportError):
    """An optional library is not installed."""
