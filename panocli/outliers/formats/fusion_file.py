"""Read, validate and write the fusion model's JSON file."""

import json
from collections.abc import Sized
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, model_validator

from panocli.cues.registry import CUES, load_cue
from panocli.cues.settings import Fraction
from panocli.io.files import StrPath, write_text
from panocli.io.path_conflicts import ImplicitOutput
from panocli.io.versioned_json import read_versioned_json
from panocli.networks.perceptron import Perceptron
from panocli.outliers.model.fusion import FeatureScaling, FusionModel
from panocli.outliers.model.matrix_calibration import MatrixCalibration

_FORMAT_VERSION = 2  # adds each cue's settings and the calibrations of user matrices
_INVALID_FILE_MESSAGE = "is not a valid fusion; write it again with `panocli calibrate`"
# These bounds reject NaN and infinity, and finite values whose products could overflow.
_Coefficient = Annotated[float, Field(ge=-1e15, le=1e15, allow_inf_nan=False)]
_Deviation = Annotated[float, Field(ge=1e-15, allow_inf_nan=False)]
type _NonEmptyList[Item] = Annotated[list[Item], Field(min_length=1)]


def _check_length(key: str, values: Sized, expected_length: int) -> None:
    if len(values) != expected_length:
        raise ValueError(f"{key} has length {len(values)}, expected {expected_length}")


class _StoredScaling(BaseModel):
    version: int
    mean: _NonEmptyList[_Coefficient]
    deviation: list[_Deviation]
    settings: dict[str, object] | None = None


class _StoredPerceptron(BaseModel):
    hidden_weights: list[list[_Coefficient]]
    hidden_biases: list[_Coefficient]
    weights: _NonEmptyList[_Coefficient]
    bias: _Coefficient


class _StoredMatrixCalibration(BaseModel):
    knots: _NonEmptyList[_NonEmptyList[FiniteFloat]]
    log_odds: list[list[_Coefficient]]

    @model_validator(mode="after")
    def _check_knots(self) -> Self:
        _check_length("log_odds", self.log_odds, len(self.knots))
        for index, knots in enumerate(self.knots):
            _check_length(f"log_odds.{index}", self.log_odds[index], len(knots))
            if knots != sorted(set(knots)):
                raise ValueError(f"knots.{index} = {knots}: must be strictly increasing")
        return self


class _StoredFusion(BaseModel):
    """The file's schema. The field names are its JSON keys."""

    doubtful: dict[str, Fraction]
    cues: dict[str, _StoredScaling] = Field(min_length=1)
    links: _StoredPerceptron
    matrices: dict[str, _StoredMatrixCalibration] = {}

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        for name, scaling in self.cues.items():
            _check_length(f"cues.{name}.deviation", scaling.deviation, len(scaling.mean))
            if name in CUES and (cue := load_cue(name)).version == scaling.version:
                feature_count = cue.compute_fusion_features(
                    np.ones((3, len(cue.feature_names)))
                ).shape[1]
                _check_length(f"cues.{name}.mean", scaling.mean, feature_count)
        links = self.links
        input_count = sum(len(scaling.mean) + 1 for scaling in self.cues.values())
        _check_length("links.hidden_weights", links.hidden_weights, input_count)
        _check_length("links.hidden_biases", links.hidden_biases, len(links.weights))
        for index, row in enumerate(links.hidden_weights):
            _check_length(f"links.hidden_weights.{index}", row, len(links.weights))
        return self


def create_fusion_output(path: Path) -> ImplicitOutput:
    """Declare `path` as an output that may replace only another fusion file."""
    return ImplicitOutput(path, rb'"format":\s*\d+,\s*"doubtful":')


def read_fusion(path: Path) -> FusionModel:
    """Read the fusion file `path`. Raise `InputError` if a value or a shape is invalid."""
    stored = read_versioned_json(path, _StoredFusion, _FORMAT_VERSION, _INVALID_FILE_MESSAGE)
    scalings = {
        name: FeatureScaling(cue.version, np.array(cue.mean), np.array(cue.deviation), cue.settings)
        for name, cue in stored.cues.items()
    }
    links = stored.links
    perceptron = Perceptron(
        np.array(links.hidden_weights),
        np.array(links.hidden_biases),
        np.array(links.weights),
        links.bias,
    )
    calibrations = {
        name: MatrixCalibration(matrix.knots, matrix.log_odds)
        for name, matrix in stored.matrices.items()
    }
    return FusionModel(scalings, perceptron, stored.doubtful, calibrations)


def write_fusion(path: StrPath, model: FusionModel) -> None:
    """Write `model` to `path`, with the perceptron's parameters rounded to five decimals."""
    stored = {
        "format": _FORMAT_VERSION,
        "doubtful": model.low_confidence_fractions,
        "cues": {
            cue_name: {
                "version": scaling.version,
                "settings": scaling.settings,
                "mean": scaling.mean.tolist(),
                "deviation": scaling.standard_deviation.tolist(),
            }
            for cue_name, scaling in model.scalings.items()
        },
        "links": {
            key: np.round(value, 5).tolist()
            for key, value in model.link_classifier._asdict().items()
        },
    }
    if model.matrix_calibrations:
        stored["matrices"] = {
            name: {"knots": knots, "log_odds": logits}
            for name, (knots, logits) in model.matrix_calibrations.items()
        }
    write_text(path, json.dumps(stored, separators=(",", ":")) + "\n")
