"""Retrain the face model from some stage with a changed recipe, and score it on held-out photos.

    experiment.py --stage 4 --effort 0.3 --set stages.3.trees=2048 --set growth.shrinkage=0.4

Needs HAARCADE_DATA. Stage 0 is the front. Past the last stage nothing is trained, and only the
presets are calibrated again. A smaller effort is quicker but scores lower, so compare with a run
that has the same effort and no --set.
"""

import argparse
import ast
import os
import time
from dataclasses import is_dataclass, replace
from pathlib import Path

import numpy as np

from face_recipe import RECIPE, face_photos
from haarcade.engine import PRESETS, Query
from haarcade.models import read_model
from haarcade.native.engine import NativeEngine
from haarcade.native.file import dump_cascade, load_cascade
from haarcade.threads import thread_count
from haarcade_training.evaluation.scoring import score
from haarcade_training.native.curriculum import FRONT, Curriculum, first_stages
from haarcade_training.native.scores import calibrate_scores
from haarcade_training.native.settings import NativeSettings

FALSE_ALARMS = (25, 35, 50, 70, 100, 140, 200)
"""Recall is the mean at these counts, which is steadier than at any one."""
EASY_SOURCES = ("mtfl", "fairface", "cfp-profile")


def changed(record, path, value):
    """A copy of nested records and tuples, with `value` at `path`."""
    if not path:
        return value
    name, *rest = path
    if name.isdigit():
        items = list(record)
        items[int(name)] = changed(items[int(name)], rest, value)
        return tuple(items)
    field = {name: changed(getattr(record, name), rest, value)}
    return replace(record, **field) if is_dataclass(record) else record._replace(**field)


def retrained(base, curriculum, stage):
    """The points are not trained again."""
    recipe, calibrator = curriculum.recipe, curriculum.calibrator
    cascade = None
    if stage:
        cascade = replace(first_stages(base, stage - 1), scoring=recipe.scoring)
        cascade = calibrator.stages(curriculum.front_calibration()(cascade))
    for number in range(stage, len(recipe.stages) + 1):
        cascade, *_ = curriculum.run(f"stage {number}" if number else FRONT, number, cascade, id)
    if stage > len(recipe.stages):
        cascade, _ = calibrate_scores(calibrator, cascade)
    return replace(cascade, landmarker=base.landmarker)


def measure(cascade, photos):
    """Each preset's recall, and its milliseconds a megapixel."""
    engine, images, rows = NativeEngine(cascade), [photo.pixels() for photo in photos], []
    megapixels = sum(photo.size[0] * photo.size[1] for photo in photos) / 1e6
    for preset in PRESETS:
        query, start = Query(preset, 24, None, 0.01, 1), time.thread_time()
        found = [engine.find([(image, query)])[0] for image in images]
        milliseconds = 1000 * (time.thread_time() - start) / megapixels
        evaluation = score(preset, 0.5, list(zip(photos, found, strict=True)))
        rows.append((np.mean([evaluation.recall_at(n) for n in FALSE_ALARMS]), milliseconds))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="face", help="gives the stages before --stage")
    parser.add_argument("--stage", type=int, required=True)
    parser.add_argument("--set", action="append", default=[], metavar="FIELD.FIELD=VALUE")
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--output", type=Path, help="where to write the first seed's model")
    options, recipe = parser.parse_args(), RECIPE
    for path, _, text in (change.partition("=") for change in options.set):
        recipe = changed(recipe, path.split("."), ast.literal_eval(text))
    base = load_cascade(read_model(options.model), options.model)
    training, held_out = face_photos(Path(os.environ["HAARCADE_DATA"]))
    photos = [photo for photo in held_out if not any(name in photo.name for name in EASY_SOURCES)]

    results = []
    for seed in range(options.seeds):
        settings = NativeSettings(seed=seed, effort=options.effort, recipe=recipe)
        curriculum = Curriculum(settings, training, held_out, thread_count(None))
        cascade = retrained(base, curriculum, options.stage)
        if options.output and not seed:
            options.output.write_bytes(dump_cascade(cascade))
        results.append(measure(cascade, photos))
    print("| preset | recall before | after | spread | ms a megapixel before | after | spread |")
    print("|---" * 7 + "|")
    figures = measure(base, photos), np.mean(results, axis=0), np.ptp(results, axis=0)
    for preset, (recalls, times) in zip(PRESETS, np.stack(figures, axis=2), strict=True):
        cells = [f"{recall:.4f}" for recall in recalls] + [f"{each:.1f}" for each in times]
        print(f"| {preset} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
