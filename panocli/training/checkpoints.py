"""Save and load the checkpoint from which an interrupted training run resumes."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from panocli.errors import InputError
from panocli.io.files import StrPath, read_bytes, write_bytes
from panocli.io.path_conflicts import ImplicitOutput
from panocli.training.synthesis.views import Panorama

_MAGIC = b"panocli checkpoint 1"


def get_checkpoint_output(output_path: StrPath) -> ImplicitOutput:
    """Return the checkpoint file that training writes beside `output_path`."""
    return ImplicitOutput(Path(f"{output_path}.checkpoint"), _MAGIC)


class Checkpoint:
    """A file of training state that is valid only for the same `panoramas` and `options`."""

    def __init__(self, path: Path, panoramas: Sequence[Panorama], *options: object) -> None:
        self.path = path
        self._input_digest = hashlib.sha256(repr(options).encode())
        for panorama in panoramas:
            elevations = panorama.top, panorama.bottom
            metadata = (*elevations, panorama.source, panorama.location, panorama.weight)
            self._input_digest.update(ascii(metadata).encode())
            self._input_digest.update(panorama.pixels.tobytes())

    def save(self, state: bytes) -> None:
        """Write `state` atomically, after a header line with its checksum."""
        write_bytes(self.path, self._create_header(state) + b"\n" + state)

    def load(self) -> bytes | None:
        """Return the saved state, or None if there is no file. Raise InputError on a mismatch."""
        if not self.path.exists():
            return None
        header, _, state = read_bytes(self.path).partition(b"\n")
        if header != self._create_header(state):
            raise InputError(
                f"{self.path}: is corrupt, or was saved with other panoramas or options; "
                "delete it to restart training"
            )
        return state

    def _create_header(self, state: bytes) -> bytes:
        digest = self._input_digest.copy()
        digest.update(state)
        return b"%s %s" % (_MAGIC, digest.hexdigest().encode())
