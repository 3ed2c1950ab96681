"""One preset in a file of its own, to pass to another computer or person."""

import dataclasses
import json
from pathlib import Path

from fireside.chats.presets import LONGEST_NAME, Preset
from fireside.files.disk import explaining_failure, replacing
from fireside.files.text import read_text
from fireside.values.errors import InputError
from fireside.values.text import well_formed

MAX_PRESET_BYTES = 8_000_000
_FORMAT, _FORMAT_VERSION = "fireside-preset", 1


def write_preset(preset: Preset, path: Path) -> None:
    entry = _without_folder(preset).as_json()
    data = {"format": _FORMAT, "version": _FORMAT_VERSION, "name": preset.name, "setup": entry}
    text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    with explaining_failure(path), replacing(path) as file:
        file.write(well_formed(text).encode())


def read_preset(path: Path) -> tuple[Preset, list[str]]:
    """Return a file's preset, and the names of the settings that were left out as not valid."""
    text = read_text(path, MAX_PRESET_BYTES)
    try:
        data = json.loads(text, parse_float=_number)
        is_preset, is_newer = data["format"] == _FORMAT, data["version"] > _FORMAT_VERSION
    except json.JSONDecodeError as error:
        where = f"line {error.lineno} is not valid JSON"
        raise InputError(f"{path.name} is not a Fireside preset: {where}.") from error
    except (ValueError, KeyError, TypeError, RecursionError):
        is_preset = False
    if is_preset and is_newer:
        raise InputError(f"{path.name} is from a newer Fireside. Update to import it.")
    if not is_preset or not isinstance(data.get("setup"), dict):
        raise InputError(f"{path.name} is not a Fireside preset.")
    given = data["name"] if isinstance(data.get("name"), str) else ""
    name = " ".join(well_formed(given.strip() or path.stem)[:LONGEST_NAME].split()) or "Imported"
    skipped: list[str] = []
    return _without_folder(Preset.from_json(name, data["setup"], skipped.append)), skipped


def _number(text: str) -> float:
    """Some programs write 20 as 20.0, which an option for whole numbers would refuse."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _without_folder(preset: Preset) -> Preset:
    """A model's folder means nothing elsewhere, and may hold the user's name."""
    if model := preset.setup.model:
        model = dataclasses.replace(model, path=model.file_name)
    return dataclasses.replace(preset, setup=dataclasses.replace(preset.setup, model=model))
