"""Reject a series that is too short or too long."""

from panocli.outliers.config.schema import Config
from panocli.outliers.series import MAX_SERIES_LENGTH, DecodeResult, Series
from panocli.status import create_not_judged_status


def get_length_error(series: Series, config: Config | None) -> str | None:
    """Return why `series` is too short or too long to be judged under `config`, or None.

    Without a `config`, only the limits for measuring it apply. The text is stored in statuses.
    """
    count = len(series.images)
    if not series.has_valid_length:
        can_be_grouped = count > MAX_SERIES_LENGTH and not series.assume_majority
        hint = "; `panocli group` sorts any number" if can_be_grouped else ""
        return (
            f"a series has {series.min_length} to {MAX_SERIES_LENGTH} pictures, not {count}{hint}"
        )
    min_size = config and config.least_panorama
    if isinstance(min_size, int) and min_size > count + len(series.missing_numbers):
        return f"least_panorama = {min_size} exceeds its {count} images; lower it or set majority"
    return None


def reject_by_length(series: Series, config: Config | None) -> DecodeResult | None:
    """Return a result with every image not judged if `get_length_error` gives an error."""
    if error_message := get_length_error(series, config):
        return DecodeResult.from_status(len(series.images), create_not_judged_status(error_message))
    return None
