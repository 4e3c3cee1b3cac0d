import os

import pytest
from support import ROOT, output_of, public

HEAVY = {"train_torchrl", "train_rllib"}  # see tests/integrations
EXAMPLES = sorted(path.stem for path in (ROOT / "examples").glob("*.py") if path.stem not in HEAVY)


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, tmp_path):
    shown = output_of(ROOT / "examples" / f"{name}.py", 4, cwd=tmp_path)
    assert shown.strip()
    if name.startswith("train_"):
        rows = {line.split()[0]: line.split() for line in shown.splitlines()}
        assert float(rows["trained"][1]) < 0.7 * float(rows["untrained"][1])


@pytest.mark.parametrize("name", ["hedge", "smd", "lri", "los_angeles"])
def test_a_baseline_reproduces_its_table(name, tmp_path):
    public("sioux_falls"), public("los_angeles")
    output_of(ROOT / "baselines" / f"{name}.py", env=os.environ | {"BASELINES_OUT": str(tmp_path)})
    assert (tmp_path / f"{name}.md").read_text() == (
        ROOT / "baselines" / "results" / f"{name}.md"
    ).read_text()
