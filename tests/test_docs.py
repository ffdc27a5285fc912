"""The Python examples of the README and the manual run, each page from top to bottom."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"age": range(20, 60), "income": ["low", "high"] * 20}).to_csv("adult.csv.gz", index=False)
    names = {"__name__": "example"}
    for block in EXAMPLES[page]:
        exec(block, names)
    plt.close("all")
    assert "bb" in names
