"""What the samples that a file of detections gave are compared by."""

import numpy as np

BOX = (0.2, 0.1, 0.8, 0.9)


def labels_of(samples):
    return {name: list(sample.detections.labels) for name, sample in samples.items()}


def check(sample, label, box=BOX, score=1.0):
    (only,) = sample.detections
    assert only.label == label
    np.testing.assert_allclose([*only.box, only.score], [*box, score], atol=1e-6)
