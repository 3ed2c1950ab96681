"""A downloaded model without its projector: that failed, or an earlier release took none."""

from pathlib import Path

from fireside.files.paths import models_folder
from fireside.models import catalogue, listing, names, owned
from fireside.models.projector_search import ProjectorSearch
from fireside.models.source import Source
from fireside.values.cancel import Cancel
from fireside.values.errors import DownloadError
from fireside.values.events import OnProgress


def get_missing_projector(
    source: Source, model: Path, cancel: Cancel, progress: OnProgress
) -> None:
    """Fetch it if the model is Fireside's own, and may have one that is not here."""
    note = owned.note_on(model) if model.is_relative_to(source.folder) else None
    if note is None or not (note.is_before_projectors or _needs_download(note.projector)):
        return
    if any(each.can_see and each.path == model for each in listing.scan(cancel)):
        return
    from fireside.models.fetch import fetch_projector
    from fireside.models.hub import Hub
    from fireside.models.repository import Repository

    try:
        repository = Repository(source.repository, Hub(cancel, progress))
    except DownloadError:
        return  # A model that is here can be pulled without the network.
    fetch_projector(repository, source, model, cancel, progress)


def is_projector_missing(model: Path) -> bool:
    """Return whether the model is known, without the network, to have one that is not here."""
    note, source = owned.note_on(model), source_of(model)
    if note is None or source is None:
        return False
    if note.is_before_projectors:
        seeing = (each.source.repository.lower() for each in catalogue.offers() if each.can_see)
        is_absent = source.repository.lower() in seeing
    else:
        is_absent = note.projector is not None and not note.projector.exists()
    return is_absent and not any(
        it.is_its_own for it in ProjectorSearch(Cancel()).candidates(model)
    )


def about_missing_projector(model: Path) -> str:
    return (
        f"{names.stem(model.name)} cannot see pictures yet, because Hugging Face could not be "
        "asked for its projector. Check the network and try again."
    )


def source_of(model: Path) -> Source | None:
    """Return what to pull for a file in Fireside's folder."""
    match model.relative_to(models_folder()).parts if model.is_relative_to(models_folder()) else ():
        case (owner, name, *file) if file and owner != owned.LOCAL_OWNER:
            return Source(f"{owner}/{name}", "/".join(file))
    return None


def _needs_download(projector: Path | None) -> bool:
    """A damaged one is deleted, to be fetched again."""
    from fireside.models.header import DamagedError, read_header

    if projector and projector.exists():
        try:
            read_header(projector)
        except DamagedError:
            projector.unlink()
    return projector is not None and not projector.exists()
