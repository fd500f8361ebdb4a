"""Score answers or groups against the ground truth."""

from panocli.errors import InputError
from panocli.grouping.groups_csv import GroupAssignment, index_assignments_by_image, parse_groups
from panocli.io.files import StrPath, read_text
from panocli.io.image_names import ImagePaths
from panocli.outliers.formats.answers import expand_outlier_list, parse_answers, parse_outlier_list
from panocli.outliers.formats.series_discovery import find_series, get_image_paths
from panocli.outliers.formats.truth import infer_truth_images, read_truth
from panocli.outliers.metrics import GroupScores, Scores, score_groups, score_predictions


def evaluate(
    answers: StrPath, truth: StrPath, *, data: StrPath | None = None, layout: str | None = None
) -> Scores | GroupScores:
    """Score the file `answers` against the file `truth`.

    Each is an answers CSV or a contest list of outliers, or both are groups CSVs. A list of
    answers does not name the members, so they come from `data`, from the rows of `truth`, or from
    the directory that contains `truth`.
    """
    answers_text = read_text(answers)
    truth_text = read_text(truth)
    predictions = parse_answers(answers_text, answers)
    if predictions is None and (assignments := parse_groups(answers_text, answers)) is not None:
        return _evaluate_groups(assignments, parse_groups(truth_text, truth), answers, truth)
    images: ImagePaths = {} if data is None else get_image_paths(find_series(data, layout=layout))
    if predictions is None:
        outlier_names = parse_outlier_list(answers_text, answers)
        if (known_images := images or infer_truth_images(truth, truth_text)) is None:
            raise InputError(
                f"{answers} and {truth} list only the outliers, so the members are unknown; "
                "pass the image directory as --data"
            )
        images = known_images
        predictions = expand_outlier_list(outlier_names, images, answers)
    labels = read_truth(truth, {row.id: images.get(row.id) for row in predictions}, truth_text)
    if not labels:
        raise InputError(f"{answers} and {truth} have no labelled image in common")
    return score_predictions(predictions, labels)


def _evaluate_groups(
    assignments: list[GroupAssignment],
    true_assignments: list[GroupAssignment] | None,
    answers_path: StrPath,
    truth_path: StrPath,
) -> GroupScores:
    if true_assignments is None:
        raise InputError(
            f"{truth_path}: needs the columns image,panorama, since {answers_path} holds groups"
        )
    images = dict.fromkeys(row.image for row in assignments)
    predicted_rows = index_assignments_by_image(assignments, images, answers_path)
    true_rows = index_assignments_by_image(true_assignments, images, truth_path)
    if not true_rows:
        raise InputError(f"{answers_path} and {truth_path} have no image in common")
    return score_groups(
        {image: row.panorama for image, row in predicted_rows.items()},
        {image: row.panorama for image, row in true_rows.items()},
    )
