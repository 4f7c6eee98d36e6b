import json
import os
import shutil

import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor import meteor
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from dnoc_tf.evaluation import java as runner
from dnoc_tf.evaluation.scores import CAPTION_METRICS, CaptionMetrics
from tests.commands import dnoc, refusal

CAPTIONS = [
    "A zebra standing in a grassy field.",
    "a man's red bus isn't here",
    "Two cafés",
    "a dog",
]
REFERENCES = [
    ["A zebra is standing in a field of grass.", "Zebras grazing (on a plain)."],
    ["The man's big red bus on a street", "A double-decker bus."],
    ["two cafés", "A coffee shop."],
    ["A puppy sleeps on the couch"],
]


@pytest.fixture(scope="module")
def published(java):
    """What pycocoevalcap's own wrappers give."""
    references, captions = (
        PTBTokenizer().tokenize(
            {i: [{"caption": t} for t in texts] for i, texts in enumerate(side)}
        )
        for side in (REFERENCES, [[caption] for caption in CAPTIONS])
    )
    meteor, cider, bleu, rouge = (
        metric.compute_score(references, captions)[0]
        for metric in (Meteor(), Cider(), Bleu(4), Rouge())
    )
    return [100 * score for score in (meteor, cider, bleu[3], rouge)]


def evaluate(folder, captions, *more, **options):
    predictions = [{"image_id": i, "caption": text} for i, text in enumerate(captions)]
    annotations = [
        {"image_id": i, "caption": t} for i, texts in enumerate(REFERENCES) for t in texts
    ]
    (folder / "p.json").write_text(json.dumps(predictions))
    (folder / "r.json").write_text(json.dumps({"annotations": annotations}))
    flags = "--predictions=p.json", "--references=r.json", "--objects=zebra,bus", "--json=s.json"
    result = dnoc("evaluate", *flags, *more, cwd=folder, **options)
    return json.loads((folder / "s.json").read_text()), result.err


def test_scores_are_pycocoevalcaps_despite_line_breaks_bars_and_a_german_locale(
    published, tmp_path
):
    breaks = "\n", " ||| ", "\r\n", "\u2028"
    captions = [text.replace(" ", gap, 1) for text, gap in zip(CAPTIONS, breaks, strict=True)]
    german = {"LC_ALL": "C", "JAVA_TOOL_OPTIONS": "-Duser.language=de -Duser.country=DE"}
    scores, _ = evaluate(tmp_path, captions, env=german)
    assert [scores[name] for name in CAPTION_METRICS] == pytest.approx(published)
    assert scores["f1"]["dcc"] == {"zebra": 100, "bus": 100, "average": 100, "pooled": 100}


def test_meteor_runs_from_a_folder_with_a_space_and_an_accent(published, tmp_path, monkeypatch):
    moved = shutil.copytree(os.path.dirname(meteor.__file__), tmp_path / "my envs/été")
    monkeypatch.setattr(meteor, "__file__", f"{moved}/meteor.py")
    runner._meteor.cache_clear()
    assert CaptionMetrics(CAPTIONS, REFERENCES, []).scores()["METEOR"] == pytest.approx(
        published[0]
    )


def test_the_cider_of_one_image_comes_with_a_note(tmp_path):
    scores, said = evaluate(tmp_path, CAPTIONS[:1], env={"PATH": ""})
    assert scores["CIDEr"] == 0 and "for a single image it is always 0" in said


def test_without_java_the_rest_is_given_and_the_remedy_named(tmp_path):
    scores, said = evaluate(tmp_path, CAPTIONS[:3], env={"PATH": str(tmp_path)})
    assert "METEOR" not in scores and scores["CIDEr"] > 0 and scores["images"] == 3
    assert "apt install" in said and "1 of the 4 images with references have no prediction" in said


def test_a_java_that_never_answers_times_out(tmp_path):
    (tmp_path / "java").write_text("#!/bin/sh\nexec /bin/sleep 600\n")
    (tmp_path / "java").chmod(0o755)
    scores, said = evaluate(
        tmp_path, CAPTIONS, env={"PATH": str(tmp_path), "DNOC_JAVA_TIMEOUT": "0.2"}
    )
    assert "did not answer within 0.2 seconds" in said and "METEOR" in scores["left_out"]


def test_predictions_and_references_must_agree_on_ids(tmp_path):
    (tmp_path / "p.json").write_text('[{"image_id": 9, "caption": "a"}]')
    (tmp_path / "r.json").write_text('{"annotations": [{"image_id": 1, "caption": "a"}]}')
    flags = "--predictions=p.json", "--references=r.json"
    assert "image 9, which has no references" in refusal("evaluate", *flags, cwd=tmp_path)
    assert "named twice" in refusal("evaluate", *flags, "--json=r.json", cwd=tmp_path)


def test_a_bootstrap_interval_has_the_width_that_theory_gives(monkeypatch):
    monkeypatch.setenv("PATH", "")
    scorer = CaptionMetrics(["a zebra", "a dog"] * 200, [["a zebra"]] * 400, ["zebra"])
    recall = [0.5, 0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025]
    expected = [200 * r / (1 + r) for r in recall]
    assert scorer.with_intervals("all_forms")["zebra"] == pytest.approx(expected, abs=0.7)


def test_nocaps_gets_cider_for_each_domain(tmp_path):
    said = ["a dog runs on grass", "two men play chess", "a harp in a hall", "an old red tram"]
    domains = ["in-domain", "near-domain", "out-domain", "out-domain"]
    images = [
        {"id": n, "open_images_id": f"0f{n}", "file_name": f"0f{n}.jpg", "domain": domain}
        for n, domain in enumerate(domains)
    ]
    annotations = [{"id": n, "image_id": n, "caption": text} for n, text in enumerate(said)]
    (tmp_path / "nocaps.json").write_text(
        json.dumps({"images": images, "annotations": annotations})
    )
    # As `caption --output` writes them. A perfect caption scores 1,000, and an unrelated one 0.
    captions = said[0], "nothing", said[2], "nothing"
    results = [{"image_id": f"0f{n}.jpg", "caption": text} for n, text in enumerate(captions)]
    (tmp_path / "results.json").write_text(json.dumps(results))
    flags = "--predictions=results.json", "--references=nocaps.json", "--json=scores.json"
    assert "CIDEr near-domain" in dnoc("evaluate", *flags, cwd=tmp_path, env={"PATH": ""}).out
    found = json.loads((tmp_path / "scores.json").read_text())["CIDEr by domain"]
    assert found == pytest.approx({"in-domain": 1000, "near-domain": 0, "out-domain": 500})
