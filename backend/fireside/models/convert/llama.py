"""Writing the GGUF file, a tensor at a time."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType
from numpy.typing import NDArray

from fireside.models.convert import UnsupportedError
from fireside.models.convert.config import LlamaConfig
from fireside.models.convert.safetensors import StoredTensor, read_tensors
from fireside.models.convert.tokenizer import Tokenizer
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
)
_Q8_BLOCK = 32
_WEIGHTS_AT_ONCE = 1 << 21
# Stored by some checkpoints, but derived from the others.
_REDUNDANT = re.compile(r"lm_head\.weight|.*\.rotary_emb\.inv_freq")


class LlamaConverter:
    """Converts a `LlamaForCausalLM` checkpoint to a Q8_0 GGUF file."""

    def __init__(self, folder: Path, repository: str) -> None:
        """Read the `DESCRIPTION_FILES` in `folder`, and refuse what would convert wrongly."""
        self._repository = repository
        with self._refusing():
            if not (folder / "config.json").exists():
                raise UnsupportedError("it has no config.json")
            self._config = LlamaConfig(json.loads((folder / "config.json").read_bytes()))
            self._tokenizer = Tokenizer(folder, self._config.vocabulary_size)

    def convert(
        self, weights: Sequence[Path], target: Path, cancel: Cancel, progress: OnProgress
    ) -> None:
        with self._refusing(), closing(gguf.GGUFWriter(target, "llama")) as writer:
            tensors = self._select(weights)
            divisors = self._config.rope_divisors()
            self._write_header(writer, tensors, divisors)
            if divisors is not None:
                writer.write_tensor_data(divisors)
            done, total = 0, sum(tensor.size for tensor in tensors.values())
            for name, tensor in tensors.items():
                progress(Progress("convert", done, total))
                writer.write_tensor_data(self._encode(name, tensor, cancel))
                done += tensor.size
            progress(Progress("convert", total, total))

    def _select(self, weights: Sequence[Path]) -> dict[str, StoredTensor]:
        stored = {name: each for path in weights for name, each in read_tensors(path).items()}
        shapes = self._config.tensor_shapes()
        for name in stored.keys() - shapes.keys():
            if not _REDUNDANT.fullmatch(name):
                raise UnsupportedError(f"it has the unknown tensor {name}")
        for name, shape in shapes.items():
            if name not in stored:
                raise UnsupportedError(f"it lacks the tensor {name}")
            if stored[name].shape != shape:
                raise UnsupportedError(f"its tensor {name} is {stored[name].shape}, not {shape}")
        return {name: stored[name] for name in shapes}

    def _write_header(
        self,
        writer: gguf.GGUFWriter,
        tensors: dict[str, StoredTensor],
        divisors: NDArray[np.float32] | None,
    ) -> None:
        writer.add_name(re.sub(r"[-_]+", " ", self._repository.partition("/")[2]))
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        self._config.write(writer)
        self._tokenizer.write(writer)
        if divisors is not None:
            writer.add_tensor_info(
                "rope_freqs.weight", divisors.shape, divisors.dtype, divisors.nbytes
            )
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self._config.layers)
        for name, tensor in tensors.items():
            kind = _target_type(tensor)
            size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
            target = f"{names[name.removesuffix('.weight')]}.weight"
            writer.add_tensor_info(target, tensor.shape, np.dtype(np.float32), size, kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()

    def _encode(self, name: str, tensor: StoredTensor, cancel: Cancel) -> NDArray[np.generic]:
        step = max(1, _WEIGHTS_AT_ONCE // math.prod(tensor.shape[1:]))
        blocks = []
        for start in range(0, tensor.shape[0], step):
            raise_if_set(cancel)
            blocks.append(gguf.quantize(tensor.rows(start, start + step), _target_type(tensor)))
        rows = np.concatenate(blocks)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Transformers rotates a head's two halves together; llama.cpp, neighbouring rows.
            order = np.arange(len(rows)).reshape(-1, 2, self._config.head_size // 2)
            return rows[order.transpose(0, 2, 1).ravel()]
        return rows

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


def _target_type(tensor: StoredTensor) -> GGMLQuantizationType:
    if len(tensor.shape) == 1:
        return GGMLQuantizationType.F32
    fits_blocks = tensor.shape[1] % _Q8_BLOCK == 0
    return GGMLQuantizationType.Q8_0 if fits_blocks else GGMLQuantizationType.F16
