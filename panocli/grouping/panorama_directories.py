"""Export each panorama as a directory of symlinks or copies, changing no existing entry."""

import filecmp
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from panocli.errors import InputError, PanocliError
from panocli.grouping.groups_csv import GroupAssignment
from panocli.io.file_types import is_ignored_entry, is_image_name
from panocli.io.files import StrPath, open_atomic

# Including those that a memory card's file system forbids.
_UNSAFE_CHARACTERS = re.compile(r'[\0-\x1f/\\:*?"<>|]|^[.\-@#]')
_MAX_NAME_LENGTH = 60  # characters, of up to four bytes each


def reserve_unique_name(stem: str, suffix: str, used_names: set[str]) -> str:
    """Return the first free name of `stem`, `stem-2`, ... with `suffix`; add it to `used_names`.

    `used_names` is case-folded, since some file systems are case-insensitive.
    """
    names = (f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    name = next(name for name in names if name.casefold() not in used_names)
    used_names.add(name.casefold())
    return name


def check_output_directory(directory: StrPath) -> None:
    """Raise `InputError` unless `directory` is writable or can be created."""
    path = Path(directory).absolute()
    ancestor = next(parent for parent in (path, *path.parents) if os.path.lexists(parent))
    if not ancestor.is_dir() or not os.access(ancestor, os.W_OK | os.X_OK):
        raise InputError(
            f"{directory}: cannot be written: {ancestor} is not a writable directory; "
            "choose another --into"
        )


def export_panoramas(
    root: StrPath,
    assignments: Sequence[GroupAssignment],
    image_paths: Mapping[str, str],
    copy: bool,
) -> list[str]:
    """Link or `copy` each panorama's images into a subdirectory of `root`; return the problems.

    Nothing is added if an existing entry conflicts with `assignments`.
    """
    plan = _plan_export(Path(root), assignments, image_paths)
    conflicts, orphans = _find_unexpected_entries(Path(root), plan, image_paths)
    if not conflicts:
        for target, source in plan.items():
            _export_image(Path(source), target, copy)
    remedy = f"nothing was added to {root}, so remove it or choose another directory"
    return [
        *(f"{entry}: {message}; {remedy}" for entry, message in sorted(conflicts.items())),
        *(f"{entry}: {message}; remove it" for entry, message in sorted(orphans.items())),
    ]


def _plan_export(
    root: Path, assignments: Sequence[GroupAssignment], image_paths: Mapping[str, str]
) -> dict[Path, str]:
    """Map a unique target path under `root` to each image that is in a panorama."""
    directories: dict[str, Path] = {}
    directory_names: set[str] = set()
    file_names = defaultdict[str, set[str]](set)
    plan = {}
    for image, panorama, *_ in assignments:
        if not panorama:
            continue
        if panorama not in directories:
            safe_name = _UNSAFE_CHARACTERS.sub("_", panorama)[:_MAX_NAME_LENGTH]
            directories[panorama] = root / reserve_unique_name(safe_name, "", directory_names)
        source = Path(image_paths[image])
        file_name = reserve_unique_name(source.stem, source.suffix, file_names[panorama])
        plan[directories[panorama] / file_name] = image_paths[image]
    return plan


def _export_image(source: Path, target: Path, copy: bool) -> None:
    """Create `target` as a symlink to `source`, or as a copy with its times, unless it exists."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            return
        if copy:
            with open_atomic(target) as target_file, source.open("rb") as source_file:
                shutil.copyfileobj(source_file, target_file)
            source_stat = source.stat()
            os.utime(target, ns=(source_stat.st_atime_ns, source_stat.st_mtime_ns))
        else:
            target.symlink_to(source.resolve())
    except OSError as error:
        remedy = "" if copy else "; if the file system has no symlinks, use --copy"
        raise PanocliError(f"{target}: cannot be written: {error.strerror}{remedy}") from None


def _find_unexpected_entries(
    root: Path, plan: Mapping[Path, str], image_paths: Mapping[str, str]
) -> tuple[dict[Path, str], dict[Path, str]]:
    """Return the conflicts and the orphans under `root`, each as a message by path.

    A conflict occupies a path of `plan` with other content, or is one of `image_paths`
    at an unplanned path. An orphan is a dangling symlink, or an image that is not an input.
    """
    conflicts = {
        directory: "is not a directory"
        for directory in {target.parent for target in plan}
        if os.path.lexists(directory) and not directory.is_dir()
    }
    conflicts |= {
        target: f"differs from {source}" if target.exists() else "is a dangling symlink"
        for target, source in plan.items()
        if os.path.lexists(target) and not _has_same_content(target, source)
    }
    sources_by_size = defaultdict[int, list[str]](list)
    for source in image_paths.values():
        if Path(source).is_file():
            sources_by_size[Path(source).stat().st_size].append(source)
    orphans = {}
    for entry in root.glob("*/*"):
        if entry in plan or is_ignored_entry(entry.name) or is_ignored_entry(entry.parent.name):
            continue
        if not entry.exists():
            orphans[entry] = "is a dangling symlink"
        elif entry.is_file():
            candidates = sources_by_size[entry.stat().st_size]
            originals = (source for source in candidates if _has_same_content(entry, source))
            if original := next(originals, None):
                conflicts[entry] = f"is {original}, which now has another name or panorama"
            elif is_image_name(entry.name):
                orphans[entry] = "matches no input image; its original was deleted or changed"
    return conflicts, orphans


def _has_same_content(entry: Path, source: str) -> bool:
    return entry.is_file() and Path(source).is_file() and filecmp.cmp(entry, source)
