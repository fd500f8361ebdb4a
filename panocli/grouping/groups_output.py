"""Write the groups CSV, preserving its reviewed rows."""

from collections.abc import Sequence

from panocli.grouping.groups_csv import GroupAssignment, GroupRow, parse_group_row, write_groups
from panocli.io.files import StrPath
from panocli.io.image_names import ImageId
from panocli.io.key_value_store import KeyValueStore
from panocli.io.reviews import ReviewedOutput
from panocli.io.tables import Row


class GroupsOutput(ReviewedOutput[GroupAssignment]):
    """The `--out` of `group`. Call `load_assignments`, then `write_rows`."""

    columns = GroupRow._fields
    label_column = "panorama"

    def load_assignments(self, store: KeyValueStore | None = None) -> dict[str, GroupAssignment]:
        """Return the rows by image name; the unreviewed ones determine the panoramas' names."""
        return {image_id.image: row for image_id, row in self._merge_rows(store).items()}

    def _parse_row(self, row: Row, location: str) -> GroupAssignment:
        return parse_group_row(row, location)

    def _get_image_id(self, record: GroupAssignment) -> ImageId:
        return ImageId("", record.image)

    def _get_label(self, record: GroupAssignment) -> object:
        return record.panorama

    def _create_reviewed_row(self, image_id: ImageId, record: GroupAssignment) -> GroupAssignment:
        return GroupAssignment(image_id.image, record.panorama, None, 1.0, record.status)

    def _write_file(self, path: StrPath, records: Sequence[GroupAssignment]) -> None:
        write_groups(path, records)
