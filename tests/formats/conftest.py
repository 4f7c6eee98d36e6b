import json

import pytest
from PIL import Image

from dnoc_tf.formats.inputs import find_samples
from dnoc_tf.formats.label_files import read_labels


@pytest.fixture
def found(tmp_path, monkeypatch):
    """Writes files, and returns the samples by name. A photo's content is None."""
    monkeypatch.chdir(tmp_path)

    def found(contents, detections, labels=None, photos=()):
        for name, content in contents.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                Image.new("RGB", (200, 100)).save(path)
            else:
                text = content if isinstance(content, str | bytes) else json.dumps(content)
                path.write_bytes(text if isinstance(text, bytes) else text.encode())
        samples = find_samples(photos, detections, labels and read_labels(labels))
        assert len({sample.image_id for sample in samples}) == len(samples)
        return {sample.file_name: sample for sample in samples}

    return found
