"""Runs the examples of each page, in order, on made-up files."""

import re
from pathlib import Path

import numpy as np
import pytest
from conftest import lacks, needs, needs_gpu, usable, write_crystal, write_scan

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if EXAMPLE.search(page.read_text())
]


def is_for_gpu(example):
    return "import cupy" in example or 'device="cuda"' in example


CASES = [(page, False) for page in PAGES] + [(page, True) for page in PAGES if is_for_gpu(page.read_text())]


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize(("page", "with_gpu"), CASES, ids=lambda value: getattr(value, "name", value))
def test_the_examples_run(page, with_gpu, tmp_path, monkeypatch):
    for module in ["h5py", "scipy", *re.findall("import (astra|torch)", page.read_text())]:
        needs(module)
    if "kalpha.Program" in page.read_text() and not usable("opencl") and not usable("cuda"):
        lacks("OpenCL")
    if with_gpu:
        needs_gpu("cupy"), needs_gpu("torch")
    monkeypatch.chdir(tmp_path)
    write_scan("scan.h5", rows=64), write_crystal(tmp_path)
    names = {}
    for example in EXAMPLE.findall(page.read_text()):
        if with_gpu or not is_for_gpu(example):
            exec(compile(example, page.name, "exec"), names)  # noqa: S102
    results = [value for value in names.values() if isinstance(value, np.ndarray)]
    assert results and all(np.isfinite(result).all() for result in results)
