"""dlib's HOG trainer, for benchmark_objects.py: a job in, and the results out, both as JSON."""

import json
import os
import resource
import sys
import tempfile
import time

import dlib


def main():
    job = json.load(sys.stdin)
    options = dlib.simple_object_detector_training_options()
    options.add_left_right_image_flips, options.C, options.num_threads = True, 5, os.cpu_count()
    start = time.perf_counter()
    images = [dlib.load_rgb_image(path) for path, _ in job["training"]]
    boxes = [[dlib.rectangle(*corners) for corners in each] for _, each in job["training"]]
    trained = dlib.train_simple_object_detector(images, boxes, options)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    # Only a detector that is loaded from a file gives scores.
    with tempfile.NamedTemporaryFile() as file:
        trained.save(file.name)
        detector = dlib.fhog_object_detector(file.name)
    images = [dlib.load_rgb_image(path) for path in job["test"]]
    passes = []
    for _ in range(3):
        start = time.process_time()
        for image in images:
            detector.run(image, trained.upsampling_amount)
        passes.append(time.process_time() - start)
    found = []
    for image in images:
        boxes, scores, _ = detector.run(image, trained.upsampling_amount, adjust_threshold=-1)
        pairs = zip(boxes, scores, strict=True)
        found.append([[b.left(), b.top(), b.width(), b.height(), score] for b, score in pairs])
    ms = 1000 * min(passes) / len(images)
    json.dump({"seconds": seconds, "peak": peak, "ms": ms, "found": found}, sys.stdout)


if __name__ == "__main__":
    main()
