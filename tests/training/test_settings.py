import re

import pytest
from defaults import PAGE, true_page


def test_the_docs_give_every_settings_true_default_and_its_meaning():
    page = PAGE.read_text(encoding="utf-8")
    assert page == true_page(), "Run `python tests/support/defaults.py`."
    assert "TODO" not in page


@pytest.mark.slow
def test_the_tensorboard_example_logs_each_epoch(labelled, small, tmp_path, monkeypatch):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    (block,) = [
        block for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL) if "Summary" in block
    ]
    monkeypatch.chdir(tmp_path)
    exec(block.replace('"laptop14"', "labelled, **small"), {"labelled": labelled, "small": small})
    logged = events.EventAccumulator("runs/board").Reload().Scalars("val_accuracy")
    assert [event.step for event in logged] == [1, 2]
