"""Write the lists of panoramas on which the bundled models are fitted and evaluated.

Usage: split_rings.py SOURCES OUT

network.csv  four fifths of the `train` locations, for the scene network
open.csv     those of them that state an open licence
gap.csv      network.csv and most of `more_rings`, for the gap network
fusion.csv   the other fifth of the `train` locations, which neither network is trained on
tours.csv    four whole sources of `more_rings`, also for the fusion
cities.csv   three whole sources of streets, for evaluation only
val.csv      the `val` locations, for evaluation only
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from panocli.io.tables import Row, read_table, write_table

COLUMNS = ["file", "source", "place", "top", "bottom"]
OPEN_LICENCE_PATTERN = re.compile(r"CC0|CC-BY|Etalab")
SPLIT_BY_HELD_OUT_SOURCE = {
    **dict.fromkeys(["caen", "cvusa", "philippines"], "cities"),
    **dict.fromkeys(["halton", "ischia", "riva", "uceva"], "tours"),
}
# So that `rings` gives about half of the training steps, and tours do not outweigh streets.
RINGS_WEIGHT = 7
OUTDOOR_WEIGHTS = dict.fromkeys(["china-villages", "polyhaven", "potsdamer-seattle", "tsunami"], 3)


def read_index(directory: Path) -> Iterator[tuple[Row, list[object]]]:
    """Yield each row of `directory`/index.csv, with its output cells for `COLUMNS`."""
    for _, row in read_table(directory / "index.csv", COLUMNS):
        path = (directory / row["file"]).resolve()
        yield row, [str(path), row["source"], row["place"], int(row["top"]), int(row["bottom"])]


def main(source_directory: Path, output_directory: Path) -> None:
    splits = defaultdict[str, list[list[object]]](list)
    location_indices: dict[str, int] = {}
    for row, cells in read_index(source_directory / "rings"):
        if row["split"] == "val":
            splits["val"].append([*cells, 1])
        elif (
            row["split"] == "train"
            and location_indices.setdefault(row["place"], len(location_indices)) % 5 == 0
        ):
            splits["fusion"].append([*cells, 1])
        else:
            splits["network"].append([*cells, 1])
            splits["gap"].append([*cells, RINGS_WEIGHT])
            splits["open"] += [[*cells, 1]] if OPEN_LICENCE_PATTERN.search(row["credit"]) else []
    for row, cells in read_index(source_directory / "more_rings"):
        split_name = SPLIT_BY_HELD_OUT_SOURCE.get(row["source"], "gap")
        splits[split_name].append([*cells, OUTDOOR_WEIGHTS.get(row["source"], 1)])
    output_directory.mkdir(parents=True, exist_ok=True)
    for split_name, rows in splits.items():
        write_table(output_directory / f"{split_name}.csv", [*COLUMNS, "weight"], rows)
        print(f"{split_name}.csv: {len(rows)} panoramas")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
