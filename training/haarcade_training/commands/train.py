"""haarcade train"""

from pathlib import Path
from typing import Annotated, Any

import typer

from haarcade.commands.options import Threads, parse_size
from haarcade_training.commands.options import PANEL, Backgrounds, Crops, Images, Label

_ANY, _NATIVE, _CLASSIC = "Training", "Native models", "Classic cascades (-o NAME.xml)"
_FROM_DATA = "from the data"


def _setting(panel: str, text: str, default: str) -> Any:
    """An option that is passed on only if given, so that each trainer keeps its own default."""
    return typer.Option(help=text, show_default=default, rich_help_panel=panel)


def train(
    positives: Annotated[
        Path,
        typer.Argument(
            help="Photos with boxes, in any usual format or published layout; crops; a .vec file; "
            "or one picture."
        ),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="The model to write. NAME.xml makes one for OpenCV."),
    ],
    backgrounds: Backgrounds = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Train afresh, whatever the checkpoint holds.")
    ] = False,
    label: Label = None,
    images: Images = None,
    crops: Crops = False,
    max_angles: Annotated[
        tuple[float, float, float] | None,
        _setting(
            PANEL, "How far one picture is turned about x, y and z, in radians.", "1.1 1.1 0.5"
        ),
    ] = None,
    mirror: Annotated[
        bool,
        typer.Option(help="Learn mirror images too. Not for text or signs.", rich_help_panel=_ANY),
    ] = True,
    window: Annotated[
        str | None, _setting(_ANY, "WIDTHxHEIGHT of the window, such as 80x40.", _FROM_DATA)
    ] = None,
    boosting: Annotated[
        str | None, _setting(_ANY, "discrete, real or gentle.", "real; gentle for XML")
    ] = None,
    seed: Annotated[int | None, _setting(_ANY, "The same seed gives the same model.", "0")] = None,
    threads: Threads = None,
    effort: Annotated[
        float | None, _setting(_NATIVE, "Scales the samples and trees, and so the time.", "1")
    ] = None,
    rotation: Annotated[
        float | None,
        _setting(_NATIVE, "Degrees that objects may turn, either way. 180 is any angle.", "0"),
    ] = None,
    colour: Annotated[
        bool | None, _setting(_NATIVE, "Learn from colour.", "when the photos have it")
    ] = None,
    views: Annotated[int | None, _setting(_NATIVE, "Poses to learn apart.", _FROM_DATA)] = None,
    stages: Annotated[int | None, _setting(_CLASSIC, "Most stages (-numStages).", "20")] = None,
    hit_rate: Annotated[
        float | None, _setting(_CLASSIC, "Objects that a stage keeps (-minHitRate).", "0.995")
    ] = None,
    false_alarm_rate: Annotated[
        float | None, _setting(_CLASSIC, "Background that it keeps (-maxFalseAlarmRate).", "0.5")
    ] = None,
    max_trees: Annotated[
        int | None, _setting(_CLASSIC, "Most trees in a stage (-maxWeakCount).", "100")
    ] = None,
    depth: Annotated[int | None, _setting(_CLASSIC, "Depth of a tree (-maxDepth).", "1")] = None,
    positive_samples: Annotated[
        int | None, _setting(_CLASSIC, "Positives for a stage (-numPos).", _FROM_DATA)
    ] = None,
    negative_samples: Annotated[
        int | None, _setting(_CLASSIC, "Negatives for a stage (-numNeg).", _FROM_DATA)
    ] = None,
    trim_rate: Annotated[
        float | None, _setting(_CLASSIC, "Share of weight searched (-weightTrimRate).", "0.95")
    ] = None,
    stop_rate: Annotated[
        float | None,
        _setting(_CLASSIC, "False-alarm rate to stop at (-acceptanceRatioBreakValue).", "0"),
    ] = None,
    feature_set: Annotated[
        str | None, _setting(_CLASSIC, "basic, core or all (-mode).", "basic")
    ] = None,
) -> None:
    """Train a detector for any rigid object. If it is interrupted, run it again to carry on."""
    settings: dict[str, Any] = {
        "max_angles": max_angles,
        "mirror": mirror,
        "window": parse_size(window, "--window"),
        "boosting": boosting,
        "seed": seed,
        "effort": effort,
        "rotation": rotation,
        "colour": colour,
        "views": views,
        "stages": stages,
        "hit_rate": hit_rate,
        "false_alarm_rate": false_alarm_rate,
        "max_trees": max_trees,
        "depth": depth,
        "positive_samples": positive_samples,
        "negative_samples": negative_samples,
        "trim_rate": trim_rate,
        "stop_rate": stop_rate,
        "feature_set": feature_set,
    }
    from haarcade_training import training

    training.train(
        positives,
        backgrounds or (),
        output,
        label=label,
        images=images,
        crops=crops,
        threads=threads,
        restart=restart,
        **{name: value for name, value in settings.items() if value is not None},
    )
