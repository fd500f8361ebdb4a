"""Define `panocli evaluate`."""

import json
from typing import Any

import click

from panocli.cli import options
lazy from panocli.commands.evaluate import evaluate
lazy from panocli.io.files import STREAM, write_text
lazy from panocli.outliers.metrics import GroupScores, Scores


@click.command(
    short_help="Score answers against the truth.",
    epilog="\b\nExample:\n  panocli evaluate answers.csv data/sample_series/truth.txt",
)
@click.argument("answers", type=options.INPUT)
@click.argument("truth", type=options.INPUT)
@click.option("--data", type=options.INPUT, help="The pictures, where both files are lists.")
@options.layout
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
def command(answers: str, truth: str, as_json: bool, **arguments: Any) -> None:
    """Score ANSWERS against TRUTH.

    Each is an answers CSV or a list of the extra pictures; or both are CSVs of image,panorama.
    """
    scores = evaluate(answers, truth, **arguments)
    lines = _format_scores(scores) if isinstance(scores, Scores) else _format_group_scores(scores)
    text = json.dumps(scores._asdict()) if as_json else "\n".join(lines)
    write_text(STREAM, f"{text}\n")


def _format_scores(scores: Scores) -> list[str]:
    low, high = scores.interval
    precision, recall = (
        "n/a" if value is None else f"{value:.2%}" for value in (scores.precision, scores.recall)
    )
    return [
        f"accuracy by picture  {scores.accuracy:.2%} of {scores.pictures} "
        f"(95% interval {low:.2%} to {high:.2%})",
        f"accuracy by series   {scores.series_accuracy:.2%} of {scores.series}",
        f"precision of extras  {precision}",
        f"recall of extras     {recall}",
        f"not judged           {scores.not_judged}",
        f"wrong series         {', '.join(scores.wrong_series) or 'none'}",
    ]


def _format_group_scores(scores: GroupScores) -> list[str]:
    return [
        f"accuracy by picture  {scores.accuracy:.2%} of {scores.pictures}",
        f"exact panoramas      {scores.exact_panoramas} of {scores.panoramas}",
        f"wrong panoramas      {', '.join(scores.wrong_panoramas) or 'none'}",
        f"wrongly placed       {', '.join(scores.wrongly_placed) or 'none'}",
    ]
