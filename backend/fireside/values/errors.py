"""Failures that a user can act on. Each message names its cause in plain words."""


class FiresideError(Exception):
    """Base of every error that is meant to be shown to a person."""


class ModelError(FiresideError):
    """A model cannot be found, loaded or run."""


class TemplateError(FiresideError):
    """A template is malformed, or refuses the conversation."""


class InputError(FiresideError):
    """A message, an option or one of the user's files cannot be used."""


class DownloadError(FiresideError):
    """A repository cannot be fetched or converted."""


class StorageError(FiresideError):
    """One of Fireside's own files cannot be read or written."""


class CancelledError(FiresideError):
    """A load or a download was cancelled. A cancelled reply is no error: it has a `finish`."""

    def __init__(self) -> None:
        super().__init__("Cancelled.")
