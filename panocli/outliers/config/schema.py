"""Define every setting with its default. A field's docstring is its comment in `panocli config`."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    create_model,
    model_validator,
)

from panocli.cues.registry import CUES, load_cue
from panocli.cues.settings import MODEL_DIRECTORY, Settings
from panocli.errors import InputError
from panocli.outliers.model.contest import FUSED_CUES, ContestSettings
from panocli.outliers.model.fitted import FittedSettings
from panocli.outliers.model.fusion import CueSettings
from panocli.outliers.series import Series


def _validate_cue_name(name: str) -> str:
    if name not in CUES:
        raise ValueError(f"unknown cue {name}; the cues are {', '.join(CUES)}")
    return name


def _split_cue_names(value: object) -> object:
    """Split a string at commas and spaces, and convert None to an empty tuple."""
    return value.replace(",", " ").split() if isinstance(value, str) else value or ()


CueList = Annotated[
    tuple[Annotated[str, AfterValidator(_validate_cue_name)], ...],
    BeforeValidator(_split_cue_names),
]


@dataclass(frozen=True)
class ConfigFiles:
    """The files that a config was read from. They do not affect the equality of configs."""

    paths: tuple[Path, ...] = field(default=(), compare=False)


class _BaseConfig(Settings):
    """The settings outside the cues' sections."""

    _config_files: ConfigFiles = ConfigFiles()

    cues: CueList = Field(
        default=("scene",), min_length=1, description=f"Computed for every pair: {', '.join(CUES)}."
    )
    refine: CueList = ("palette", "overlap", "gap", "content")
    """Expensive cues, computed in this order and only for pairs that may change a prediction."""
    method: Literal["fitted", "contest-2011"] = "fitted"
    """How cues are fused and images are clustered: fitted, or contest-2011."""
    least_panorama: Annotated[int, Field(ge=2, le=100)] | Literal["majority"] | None = None
    """Minimum images per panorama, or majority; null assumes a majority in contest layout only."""
    restore: bool = True
    """Correct haze, underexposure and a rotated camera, and merge exposure brackets."""
    timeout: float = Field(default=30, gt=0, le=86_400)
    """Seconds per image after which a worker is considered hung."""
    fitted: FittedSettings = Field(default_factory=FittedSettings)
    """The fitted method."""
    contest: ContestSettings = Field(default_factory=ContestSettings)
    """The contest-2011 method."""

    @model_validator(mode="after")
    def _check_method_supports_cues(self) -> Self:
        unsupported_cues = [cue for cue in self.all_cues if cue not in FUSED_CUES]
        if self.method == "contest-2011" and unsupported_cues:
            raise ValueError(
                f"the method contest-2011 fuses only {' and '.join(FUSED_CUES)}, "
                f"not {unsupported_cues[0]}"
            )
        return self

    @property
    def all_cues(self) -> tuple[str, ...]:
        """The names in `cues`, then those in `refine`, without duplicates."""
        return tuple(dict.fromkeys(self.cues + self.refine))

    @property
    def stages(self) -> tuple[str, ...]:
        """The cascade's refinement stages: the names in `refine` that are not in `cues`."""
        return self.all_cues[len(set(self.cues)) :]

    @property
    def input_paths(self) -> list[Path]:
        """The files that this config was read from, and the files that its settings name."""
        sections = [section for _, section in self if isinstance(section, Settings)]
        paths = [value for section in sections for _, value in section if isinstance(value, Path)]
        return [*self._config_files.paths, *paths]

    @property
    def fusion_path(self) -> Path:
        """The file of `fitted.model`, or of the bundled fusion model."""
        return self.fitted.model or MODEL_DIRECTORY / "fusion.json"

    def uses_restored_images(self, cue_name: str) -> bool:
        return self.restore and not load_cue(cue_name).skips_restoration

    def apply_majority_assumption(self, series: Series) -> Series:
        """Mark `series` as holding one dominant panorama, if these settings assume so."""
        assume_majority = self.least_panorama is not None or self.method == "contest-2011"
        return series._replace(assume_majority=True) if assume_majority else series

    def with_cues(self, cue_names: Collection[str]) -> Self:
        """Return a copy that uses only `cue_names`. Those in `stages` remain refinement stages."""
        refine = [name for name in self.stages if name in cue_names]
        cues = [name for name in cue_names if name not in refine] or refine[:1]
        try:
            return self.model_validate({**dict(self), "cues": cues, "refine": refine})
        except ValidationError as error:
            raise InputError(get_validation_message(error)) from None

    def get_cue_settings(self, cue_name: str) -> Settings:
        """Return the section of `cue_name`, which is empty for a cue without settings."""
        return getattr(self, cue_name, None) or Settings()

    def serialize_cue_settings(self) -> CueSettings:
        """Return the settings of each cue in use, as fusion and matrix files record them."""
        return {name: self.get_cue_settings(name).compute_identity() for name in self.all_cues}


def get_validation_message(error: ValidationError) -> str:
    """Return the message of the first failure in `error`, without pydantic's prefix."""
    return error.errors()[0]["msg"].removeprefix("Value error, ")


if TYPE_CHECKING:
    Config = _BaseConfig
else:  # Each cue that has settings adds a section.
    Config = create_model(
        "Config",
        __base__=_BaseConfig,
        __module__=__name__,
        **{
            name: (
                section_type,
                Field(default_factory=section_type, description=f"The cue of {entry.command}."),
            )
            for name, entry in CUES.items()
            if (section_type := load_cue(name).settings_class).model_fields
        },
    )
