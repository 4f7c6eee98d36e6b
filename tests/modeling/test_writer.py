import re

from dnoc_tf import Captioner
from tests.commands import DEMO, ROOT, dnoc, params


def test_the_writer_in_the_contributors_map_is_one_file(demo, tmp_path):
    source = re.findall(r"```python\n(.*?)```", (ROOT / "WORKSPACE.md").read_text(), re.DOTALL)[1]
    (tmp_path / "namer.py").write_text(source)
    chosen = params("import namer", "Training.recipe = @Namer", "Training.epochs = 1")
    dnoc("train", *DEMO, *chosen, f"--records_dir={demo}/records", "--model_dir=run", cwd=tmp_path)
    dnoc("export", "--model_dir=run", "--export_dir=export", cwd=tmp_path)
    caption = Captioner(tmp_path / "export").caption(demo / "scenes/val/0-00001.png")
    (mention,) = caption.mentions
    assert (caption.text, mention.source) == (f"a {mention.label}", "detector")
