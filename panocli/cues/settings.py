"""Define the base classes and field types of the config's sections."""

from functools import lru_cache
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FilePath

from panocli.io.fingerprints import hash_files

MODEL_DIRECTORY = Path(__file__).parents[1] / "models"
# Absolute, since a cluster's workers have other working directories.
ExistingFile = Annotated[FilePath, AfterValidator(Path.absolute)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """A section of the config. A field's docstring becomes its comment in `panocli config`."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def compute_identity(self) -> dict[str, object]:
        """Return all that a result depends on, as JSON values; a file as its content's hash."""
        file_hashes = {name: hash_files(value) for name, value in self if isinstance(value, Path)}
        return self.model_dump(mode="json") | file_hashes


class NetworkSettings(Settings):
    """The settings of a cue whose network can be retrained."""

    bundled_weights: ClassVar[Path]

    weights: ExistingFile | None = None
    """A network made by `panocli train`; null for the shipped one."""
    mirror: bool = False
    """Also look at each image's mirror image: twice the cost, fewer errors."""

    @property
    def weights_path(self) -> Path:
        return self.weights or self.bundled_weights

    @property
    def weights_fingerprint(self) -> tuple[Path, int | None]:
        """The path and mtime: a cache key, since the file can change while a worker lives."""
        return self.weights_path, self.weights.stat().st_mtime_ns if self.weights else None

    def compute_identity(self) -> dict[str, object]:
        return {"mirror": self.mirror, "weights": _hash_weights(*self.weights_fingerprint)}


@lru_cache(maxsize=8)
def _hash_weights(path: Path, mtime_ns: int | None) -> str:
    """Hash the file at `path`. `mtime_ns` only invalidates the cache."""
    return hash_files(path)
