"""Safetensors files with a checksum. Without one, a changed byte reads as another number."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple, Self

import safetensors.numpy
from numpy.typing import NDArray

from speedgaps_env.errors import InputError

_TEXT = "speedgaps"
_CHECKSUM = "sha256"


class TensorFile(NamedTuple):
    tensors: dict[str, NDArray[Any]]
    text: str = ""
    checksum: str | None = None
    """The checksum that was read, if the file had one."""

    def encode(self) -> bytes:
        metadata = {_CHECKSUM: self._digest()}
        if self.text:
            metadata[_TEXT] = self.text
        return safetensors.numpy.save(self.tensors, metadata)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with safetensors.safe_open(path, "numpy") as file:
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                metadata = file.metadata() or {}
        except (safetensors.SafetensorError, AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged or truncated: {error}") from None
        return cls(tensors, metadata.get(_TEXT, ""), metadata.get(_CHECKSUM))

    def verify(self, path: Path) -> None:
        if self.checksum not in (None, self._digest()):
            raise InputError(f"{path} is damaged: what it holds does not match its checksum")

    def _digest(self) -> str:
        digest = hashlib.sha256(self.text.encode())
        for name, tensor in sorted(self.tensors.items()):
            digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode() + tensor.tobytes())
        return digest.hexdigest()
