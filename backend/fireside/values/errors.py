"""Failures that a user can act on. Each message names its cause in plain words."""

import logging
from pathlib import Path

from fireside.values.wording import count


class FiresideError(Exception):
    """Base of every error that is meant to be shown to a person."""


class ModelError(FiresideError):
    """A model cannot be found, loaded or run."""


class UnavailableError(ModelError):
    """The model that a server client asked for is not loaded, or has been unloaded."""


class ModelChangedError(ModelError):
    """The file of a loaded model was truncated or overwritten. The model must be loaded again."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path.name} was changed on the disk while it was in use, and must be loaded again."
        )
        self.path = path

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """Let it pass from a helper process to its parent."""
        return type(self), (self.path,)


class NotForChatError(ModelError):
    """A valid GGUF file that cannot chat: an adapter, a projector or an embedding model."""


class NotForEmbeddingError(ModelError):
    """A valid GGUF file that gives no embeddings, such as a chat model."""


class GpuError(ModelError):
    """A load failed on the GPU, and may work with fewer layers there."""

    def __init__(self, cause: str, fewer_layers: int) -> None:
        super().__init__(
            f"{cause} The GPU may be too small: try {count(fewer_layers, 'GPU layer')}."
        )
        self.fewer_layers = fewer_layers


class TemplateError(FiresideError):
    """A template is malformed, or refuses the conversation."""


class InputError(FiresideError):
    """A message, an option or one of the user's files cannot be used."""


class FieldError(InputError):
    """A fault in one field of a request or a file. `param` is its path, and `code` is OpenAI's."""

    def __init__(self, message: str, param: str | None, code: str | None = "invalid_value") -> None:
        super().__init__(message)
        self.param, self.code = param, code


class NoTextError(InputError):
    """A PDF has no text that can be read, but its `pages` can be sent as pictures."""

    def __init__(self, message: str, pages: int = 0) -> None:
        super().__init__(message)
        self.pages = pages


class TooLongError(InputError):
    """A prompt does not fit the context, even with all droppable messages dropped."""


class FormatError(FiresideError):
    """A schema, pattern or grammar is malformed, or allows no next token. `line` may be 0."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


class ToolSchemaError(FormatError):
    """The schema of a tool's parameters cannot be used."""


class UsageError(FiresideError):
    """Flags of the command line do not go together."""


class DownloadError(FiresideError):
    """A repository cannot be fetched or converted."""


class GatedError(DownloadError):
    """A repository is only for those who have accepted its terms."""

    def __init__(self, cause: str, repository: str, hub: str) -> None:
        self.cause, self.terms, self.tokens = cause, f"{hub}/{repository}", f"{hub}/settings/tokens"
        super().__init__(f"{cause} See {self.terms}, and set HF_TOKEN to your access token.")


class RemoteError(FiresideError):
    """A remote server refused a request, stalled or disconnected."""


class StorageError(FiresideError):
    """One of Fireside's own files cannot be read or written."""


class DiskFullError(StorageError):
    """A write has failed for lack of room."""


class CancelledError(FiresideError):
    """A load or a download was cancelled.

    A cancelled reply raises nothing. It ends in a `Reply` whose `finish` is `"cancelled"`.
    """

    def __init__(self) -> None:
        super().__init__("Cancelled.")


def for_user(error: Exception) -> FiresideError:
    """Return any exception as a `FiresideError`, whose message can be shown to the user."""
    if isinstance(error, FiresideError):
        return error
    if isinstance(error, MemoryError):
        return FiresideError("The computer ran out of memory.")
    logging.getLogger(__name__).info("Unexpected failure", exc_info=error)
    kind = "" if isinstance(error, OSError) else f"Unexpected {type(error).__name__}: "
    return FiresideError(f"{kind}{error}")
