"""Writing the GGUF files, a tensor at a time."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

import gguf
import numpy as np
from gguf import GGMLQuantizationType
from numpy.typing import NDArray

from fireside.models.convert import UnsupportedError, bert, idefics3
from fireside.models.convert.llama import Llama
from fireside.models.convert.pipeline import PIPELINE_FILES
from fireside.models.convert.safetensors import StoredTensor, read_tensors
from fireside.values.cancel import Cancel, raise_if_set
from fireside.values.errors import DownloadError
from fireside.values.events import OnProgress, Progress

QUANTIZATION = "Q8_0"
DESCRIPTION_FILES = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "chat_template.json",
    idefics3.PREPROCESSOR_FILE,
    *PIPELINE_FILES,
)
_Q8_BLOCK = 32
_MATRIX = 2
_WEIGHTS_AT_ONCE = 1 << 21
# llama.cpp adds these to activations, which it cannot do with quantized rows.
_KEPT_EXACT = ("position_embd.weight", "token_types.weight", "v.position_embd.weight")


class Architecture(Protocol):
    """What differs between the kinds of model that are converted."""

    name: str

    def write(self, writer: gguf.GGUFWriter) -> None:
        """Add the hyperparameters and the vocabulary."""

    def select(self, stored: dict[str, StoredTensor]) -> dict[str, StoredTensor]:
        """Return the tensors that are converted, under their names in GGUF."""

    def computed_tensors(self) -> dict[str, NDArray[np.float32]]:
        """Return the tensors that the checkpoint does not store."""

    def row_order(self, name: str, rows: int, /) -> NDArray[np.intp] | slice:
        """Return the order in which llama.cpp wants a tensor's rows."""


class Converter:
    """Converts a checkpoint to a Q8_0 GGUF file, and to a second one if it holds a projector."""

    def __init__(self, folder: Path, repository: str) -> None:
        """Read the `DESCRIPTION_FILES` in `folder`, and refuse what would convert wrongly."""
        self._repository = repository
        with self._refusing():
            if not (folder / "config.json").exists():
                raise UnsupportedError("it has no config.json")
            config = json.loads((folder / "config.json").read_bytes())
            self._parts = [kind(folder, config) for kind in _kinds(config.get("model_type"))]

    def projector_beside(self, model: Path) -> Path | None:
        """Return where `convert` writes the projector, if the checkpoint holds one."""
        return model.with_name(f"mmproj-{model.name}") if len(self._parts) > 1 else None

    def convert(
        self, weights: Sequence[Path], target: Path, cancel: Cancel, progress: OnProgress
    ) -> None:
        """Write the model to `target`, and any projector beside it."""
        paths = filter(None, (target, self.projector_beside(target)))
        with self._refusing():
            stored = {name: each for path in weights for name, each in read_tensors(path).items()}
            selected = [part.select(stored) for part in self._parts]
            done, total = 0, sum(each.size for tensors in selected for each in tensors.values())
            for part, tensors, path in zip(self._parts, selected, paths, strict=True):
                with closing(gguf.GGUFWriter(path, part.name)) as writer:
                    self._begin(writer, part, tensors)
                    for name, tensor in tensors.items():
                        progress(Progress("convert", done, total))
                        order = part.row_order(name, tensor.shape[0])
                        writer.write_tensor_data(_encode(name, tensor, cancel)[order])
                        done += tensor.size
            progress(Progress("convert", total, total))

    def _begin(
        self, writer: gguf.GGUFWriter, part: Architecture, tensors: dict[str, StoredTensor]
    ) -> None:
        """Write all that comes before the data of the stored tensors."""
        writer.add_name(re.sub(r"[-_]+", " ", self._repository.rpartition("/")[2]))
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        part.write(writer)
        computed = part.computed_tensors()
        for name, values in computed.items():
            writer.add_tensor_info(name, values.shape, values.dtype, values.nbytes)
        for name, tensor in tensors.items():
            kind = _target_type(name, tensor)
            size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
            writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for values in computed.values():
            writer.write_tensor_data(values)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except UnsupportedError as error:
            raise self._refusal(str(error)) from error
        except KeyError as error:
            raise self._refusal(f"its description lacks {error}") from error
        except (ValueError, TypeError, AttributeError) as error:
            raise self._refusal(f"one of its files is malformed ({error})") from error

    def _refusal(self, reason: str) -> DownloadError:
        return DownloadError(
            f"{self._repository} cannot be converted: {reason}. Look for a GGUF version of it."
        )


def _kinds(model_type: object) -> list[Callable[[Path, dict[str, Any]], Architecture]]:
    if model_type in idefics3.MODEL_TYPES:
        return [idefics3.LanguageModel, idefics3.Projector]
    return [bert.Bert if model_type in bert.MODEL_TYPES else Llama]


def _encode(name: str, tensor: StoredTensor, cancel: Cancel) -> NDArray[np.generic]:
    step = max(1, _WEIGHTS_AT_ONCE // math.prod(tensor.shape[1:]))
    kind, blocks = _target_type(name, tensor), []
    for start in range(0, tensor.shape[0], step):
        raise_if_set(cancel)
        blocks.append(gguf.quantize(tensor.rows(start, start + step), kind))
    return np.concatenate(blocks)


def _target_type(name: str, tensor: StoredTensor) -> GGMLQuantizationType:
    if len(tensor.shape) != _MATRIX or name in _KEPT_EXACT:
        return GGMLQuantizationType.F32
    fits_blocks = tensor.shape[1] % _Q8_BLOCK == 0
    return GGMLQuantizationType.Q8_0 if fits_blocks else GGMLQuantizationType.F16
