"""The helper process in which a user's format is compiled and checked."""

from fireside.process.helper import HelperProcess
from fireside.values.errors import FormatError


def new_helper() -> HelperProcess:
    """Return one that runs the functions of the `sandboxed` package."""
    return HelperProcess(
        "fireside.formats.sandboxed",
        lambda cause: FormatError(f"The format cannot be used. {cause}"),
    )
