"""Match templates in the images that a command line or a table of pairs names."""

from collections.abc import Sequence

from panocli.io.files import StrPath
from panocli.matching import match_files
from panocli.template.match_tables import list_all_pairs, read_pairs
from panocli.template.runner import FileMatches
from panocli.template.search import DEFAULT_WEIGHTS, Search


def match_template_files(
    image_paths: Sequence[StrPath],
    template_paths: Sequence[StrPath],
    pairs_path: StrPath | None,
    out: StrPath,
    search: Search,
    *,
    weights: StrPath | None = None,
    draw: StrPath | None = None,
    jobs: int | None = None,
) -> FileMatches:
    """Match the pairs in the CSV `pairs_path`, or if it is None, every template in every image."""
    if pairs_path is None:
        pairs = list_all_pairs(image_paths, template_paths)
    else:
        pairs = read_pairs(pairs_path)
    weights = weights or DEFAULT_WEIGHTS
    return match_files(pairs, out, search, weights=weights, draw=draw, jobs=jobs, table=pairs_path)
