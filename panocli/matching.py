"""Match templates in image files, and write the matches to a CSV."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from panocli.images.boxes import Match
from panocli.io.files import StrPath
from panocli.io.path_conflicts import check_path_conflicts
from panocli.progress import format_count, log
from panocli.template.match_tables import Pair, list_drawing_outputs, write_matches
from panocli.template.runner import FileMatches, match_pairs
from panocli.template.search import DEFAULT_WEIGHTS, Search


def match_files(
    pairs: Sequence[Pair],
    out: StrPath,
    search: Search,
    *,
    weights: StrPath = DEFAULT_WEIGHTS,
    draw: StrPath | None = None,
    jobs: int | None = None,
    table: StrPath | None = None,
) -> FileMatches:
    """Write the matches of the (image, template) `pairs` to the CSV `out`.

    A pair that fails is reported in `problems`, and does not affect the others. `draw` is a
    directory for drawings. `table` is the file that listed the pairs, which no output may replace.
    """
    drawing_directory = None if draw is None else Path(draw)
    drawing_outputs = {
        output
        for pair in pairs
        if drawing_directory
        for output in list_drawing_outputs(drawing_directory, pair)
    }
    input_paths = {path for pair in pairs for path in pair}
    check_path_conflicts([table, weights, *input_paths], [out, *drawing_outputs])

    result = match_pairs(pairs, search, weights, drawing_directory, jobs)

    write_matches(out, result.matches)
    _log_total_count(result.matches, len(pairs), out)
    if search.exclusive:
        _log_template_counts(result.matches)
    return result


def _log_total_count(matches: Mapping[Pair, list[Match]], pair_count: int, out: StrPath) -> None:
    match_count = sum(map(len, matches.values()))
    noun = "match" if match_count == 1 else "matches"
    total = format_count(pair_count, "pair")
    log.info("Wrote %d %s to %s, from %d of %s", match_count, noun, out, len(matches), total)


def _log_template_counts(matches: Mapping[Pair, list[Match]]) -> None:
    counts = Counter[Path]()
    for pair, pair_matches in matches.items():
        counts[pair.template] += len(pair_matches)
    for template_path, count in counts.items():
        log.info("%s: %d", template_path, count)
