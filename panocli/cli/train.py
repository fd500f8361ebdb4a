"""Define `panocli train`."""

import click

from panocli.cli import options
lazy from panocli.commands.train import train

DEFAULT_STEP_COUNTS = {"scene": 12_000, "gap": 20_000}  # those of the bundled networks


@click.command(
    short_help="Train a cue's network on panoramas.",
    epilog="\b\nExamples:\n  panocli train panoramas/ --out my.onnx\n"
    "  panocli train panoramas/ --cue gap --out my.zip",
)
@click.argument("panoramas", type=options.INPUT)
@options.create_out_option("The network, for the setting scene.weights or gap.weights.")
@click.option(
    "--cue", type=click.Choice(list(DEFAULT_STEP_COUNTS)), default="scene", show_default=True
)
@click.option(
    "--steps",
    type=click.IntRange(1),
    help="[default: {scene} for scene, {gap} for gap]".format(**DEFAULT_STEP_COUNTS),
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@options.quiet
def command(panoramas: str, out: str, cue: str, steps: int | None, seed: int) -> None:
    """Train a network on PANORAMAS, as make-series takes them. Needs the train extra.

    After a stop, the same command goes on from the checkpoint beside --out.
    """
    train(panoramas, out, cue, steps or DEFAULT_STEP_COUNTS[cue], seed)
