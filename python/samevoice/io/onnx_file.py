"""A published speaker network in an ONNX file: finding it, checking which file it is, and running it."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from samevoice.arrays import Floats
from samevoice.errors import MachineError, SamevoiceError
from samevoice.io.files import reading

HUB = "hf://"
_LARGEST_FILE = 2**31
"""The format's own limit."""


class OnnxFile:
    """It pickles with its content, so a cluster's workers need neither the file nor the hub."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self._content, self.sha256 = name, content, hashlib.sha256(content).hexdigest()
        runtime = _extra("onnxruntime", name)
        options = runtime.SessionOptions()
        # Jobs share out recordings among the cores, and a pool of ONNX Runtime's own would not survive a fork.
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # Weights in other files would escape the SHA-256.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        with _blaming(name, "is no ONNX model that holds all its weights"):
            self._session = runtime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        # NeMo puts its training speakers' logits first.
        self._output = "embs" if "embs" in outputs else outputs[-1]

    @classmethod
    def read(cls, source: str, sha256: str = "") -> OnnxFile:
        """From a path or the hub. With `sha256`, any other file is refused before it is parsed."""
        path = _download(source) if source.startswith(HUB) else Path(source)
        with reading(source, path):
            if path.stat().st_size > _LARGEST_FILE or not path.is_file():
                raise SamevoiceError(f"{source}: is no regular file of up to {_LARGEST_FILE:,} bytes")
            content = path.read_bytes()
        if sha256 and (found := hashlib.sha256(content).hexdigest()) != sha256.lower():
            raise SamevoiceError(
                f"{source}: is another network than the system's (SHA-256 {found:.16}, not {sha256:.16}); "
                "put the original file back"
            )
        return cls(source, content)

    def embed(self, features: Floats) -> Floats:
        """Two-dimensional features -> (size,). A network with a second input, as NeMo's, gets the last axis' length."""
        values = np.ascontiguousarray(features[None], np.float32), np.array([features.shape[1]], np.int64)
        with _blaming(self.name, f"cannot take filter banks of shape {features.shape}"):
            (output,) = self._session.run([self._output], dict(zip(self._inputs, values, strict=False)))
            vector = np.asarray(output, np.float32).squeeze()
        if vector.ndim != 1 or not 0 < abs(vector).max(initial=0) < 1e15:
            raise SamevoiceError(f"{self.name}: gives no embedding, but shape {vector.shape} with zeros, NaN or rows")
        return vector

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.name, self._content)


@lru_cache(maxsize=2)
def _unpickled(name: str, content: bytes) -> OnnxFile:
    return OnnxFile(name, content)


def _download(source: str) -> Path:
    parts = re.fullmatch(rf"{HUB}([^/@]+/[^/@]+)(?:@([^/]+))?/(.+\.onnx)", source, re.IGNORECASE)
    if not parts:
        raise SamevoiceError(f"{source}: names no model; write {HUB}owner/repository/file.onnx")
    hub = _extra("huggingface_hub", source)
    with _blaming(source, "cannot be downloaded; check the name and the connection"):
        return Path(hub.hf_hub_download(parts[1], parts[3], revision=parts[2]))


def _extra(module: str, source: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MachineError(f"{source}: needs {module}; run pip install 'samevoice[neural]'") from error


@contextmanager
def _blaming(name: str, cause: str) -> Iterator[None]:
    """The errors of ONNX Runtime and of the hub's client have no common base."""
    try:
        yield
    except Exception as error:
        raise SamevoiceError(f"{name}: {cause} ({' '.join(str(error).split()):.200})") from error
