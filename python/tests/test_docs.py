import re
import shutil
from pathlib import Path

import pytest


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("page", "written"),
    [("python.md", {"report.html", "penguins.widest"}), ("export.md", {"penguins.onnx"})],
)
def test_the_manuals_examples_run(page, written, penguins, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    shutil.copytree(penguins.parent, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    assert {path.name for path in tmp_path.iterdir()} >= written
