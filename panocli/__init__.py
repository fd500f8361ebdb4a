"""Find the outliers of panorama series, compute dense HOG, and match templates."""

from panocli.version import __version__ as __version__
lazy from panocli.commands.calibrate import calibrate
lazy from panocli.commands.cluster import cluster
lazy from panocli.commands.evaluate import evaluate
lazy from panocli.commands.explain import explain
lazy from panocli.commands.export import export
lazy from panocli.commands.group import group
lazy from panocli.commands.list_pictures import list_pictures
lazy from panocli.commands.measure import measure
lazy from panocli.commands.merge import merge
lazy from panocli.commands.report import write_report
lazy from panocli.commands.run_all import run_all
lazy from panocli.errors import InputError, PanocliError
lazy from panocli.hog.dense import dense_hog
lazy from panocli.hog.detector import HogDetector
lazy from panocli.hog.detector_file import load_detector, save_detector
lazy from panocli.hog.multiscale import multiscale_hog
lazy from panocli.hog.scikit import skimage_hog
lazy from panocli.hog.training import fit_detector
lazy from panocli.hog.transformer import HogTransformer
lazy from panocli.outliers.array_api import distances, find_extras
lazy from panocli.outliers.config.loading import load_config
lazy from panocli.template.array_api import match_template, match_templates

__all__ = [
    "HogDetector",
    "HogTransformer",
    "InputError",
    "PanocliError",
    "calibrate",
    "cluster",
    "dense_hog",
    "distances",
    "evaluate",
    "explain",
    "export",
    "find_extras",
    "fit_detector",
    "group",
    "list_pictures",
    "load_config",
    "load_detector",
    "match_template",
    "match_templates",
    "measure",
    "merge",
    "multiscale_hog",
    "run_all",
    "save_detector",
    "skimage_hog",
    "write_report",
]
