import re

from tests.commands import DEMO, ROOT, dnoc, params
from tools.experiments import paper_tables


def test_it_writes_every_table_and_figure_and_skips_what_is_done(demo, dnoc_run, java, tmp_path):
    (tmp_path / "dnoc").symlink_to(dnoc_run)
    flags = *DEMO, *params("NDetSweep.values = [0, 4]"), f"--records_dir={demo}/records"
    command = {"program": ROOT / "tools/reproduce.py"}
    text = dnoc(*flags, f"--output_dir={tmp_path}", **command).out
    rows = [
        re.findall(r"([\d.]+) \(", line) for line in text.splitlines() if "| F1 pooled | " in line
    ]
    lrcn, no_detector, no_memory, full = map(float, rows[2])
    assert lrcn == no_detector == 0 < no_memory < full
    assert "| 0 | 0.0 | 0.0 |" in text and "in the paper" not in text
    assert {"results.md", "figure4.jpg", "figure5.png"} <= {
        path.name for path in tmp_path.iterdir()
    }
    again = dnoc(*flags, f"--output_dir={tmp_path}", **command)
    assert again.out == text and "Scoring" not in again.err and "Epoch" not in again.err


def test_the_papers_figures_stand_beside_ours_on_the_full_benchmark_only():
    result = {"average": [50, 49, 51]}
    models = paper_tables.PUBLISHED_NOVEL, paper_tables.PUBLISHED_KNOWN
    arguments = *(dict.fromkeys(names, result) for names in models), {4: result}
    assert "57.92" in paper_tables.tables(*arguments, full=True)
    assert "57.92" not in paper_tables.tables(*arguments, full=False)
