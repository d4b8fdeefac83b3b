import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from aspectgraph.benchmarks import suite, timing
from aspectgraph.benchmarks.baselines import PaddedRepWalk, padded_dataset, padded_sagcn
from aspectgraph.benchmarks.cases import Case, repwalk_infer
from aspectgraph.benchmarks.output import markdown
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.errors import InputError, ModelError
from aspectgraph.models import SAGCN

ROOT, CPU = Path(__file__).parents[2], torch.device("cpu")


@pytest.fixture(scope="module")
def work():
    return Workload(CPU, 1, real=False, quick=True)


@pytest.mark.parametrize("bilinear", [True, False])
def test_the_baseline_gives_our_logits_and_loss(work, bilinear):
    store, ours = work.store("rest14", "test"), work.repwalk().double().eval()
    plain, padded = PaddedRepWalk(ours, bilinear=bilinear).eval(), padded_dataset(store, 80)
    batch = store.batch(np.arange(len(store)))
    assert_close((plain(padded)[0], plain.loss(padded)), (ours(batch), ours.loss(batch)))


@pytest.mark.slow
def test_the_stock_transformer_gives_our_logits_from_85_pieces(work):
    batch, ours = work.store("rest14", "test").batch(np.arange(4)), SAGCN(work.vocabulary, encoder=work.bert).eval()
    stock, shapes = padded_sagcn(ours, work.bert).eval(), []
    stock.encoder.transformer.embeddings.register_forward_hook(lambda _, __, out: shapes.append(out.shape[:2]))
    assert_close(stock(batch), ours(batch), atol=1e-4, rtol=1e-4)
    assert shapes == [(4, 85)]


def test_sides_that_disagree_are_not_compared(work, monkeypatch):
    forward = PaddedRepWalk.forward
    monkeypatch.setattr(PaddedRepWalk, "forward", lambda *given: (forward(*given)[0] + 0.001, None))
    with pytest.raises(ModelError, match="can't be compared"):
        repwalk_infer(work)


def test_a_ratio_is_against_the_baselines_best_with_precisions_share_apart(work, monkeypatch):
    clock, speeds = [0.0], {"highest": 1, "high": 2}

    def side(per_second):
        def run():
            clock[0] += 100 / per_second()
            return 100

        return run

    monkeypatch.setattr(timing, "now", lambda _: clock[0])
    monkeypatch.setattr(timing, "float32_products", lambda _: {"slow": "highest", "fast": "high"})
    baseline = {
        size: side(lambda best=best: best * speeds[torch.get_float32_matmul_precision()])
        for size, best in {8: 3, 16: 5, 32: 4}.items()
    }
    rates = {"float32": 80, "bfloat16": 120, "int8": 160}
    case = Case(lambda form: side(lambda: rates[form]), baseline, "bfloat16", int8=True)
    monkeypatch.setitem(suite.CASES, "repwalk-train", lambda _: case)

    results = suite.run(["repwalk-train"], work)
    row, int8 = results["cases"].values()
    assert (row["baseline_batch_size"], row["baseline_products"]) == (16, "fast")
    keys = ("ours", "baseline", "ratio", "float32_ratio", "precision_gain")
    assert [row[key] for key in keys] == pytest.approx([120, 10, 12, 8, 1.5])
    assert [int8[key] for key in keys] == pytest.approx([160, 10, 16, 8, 2])
    assert "| 12.0× | 8.0× | 1.50×, bfloat16 |" in markdown(results)
    assert torch.get_float32_matmul_precision() == "highest"


def test_cases_are_chosen_by_name():
    assert suite.chosen("sagcn-infer-int8, profile") == ["profile", "sagcn-infer"]
    assert suite.chosen("bundled-int8") == ["bundled-int8"]
    with pytest.raises(InputError, match="no case 'repwalk'.*repwalk-train"):
        suite.chosen("repwalk")


def test_the_manuals_figures_are_the_recorded_ones():
    script = runpy.run_path(ROOT / "benchmarks" / "throughput.py")
    recorded = json.loads(script["RECORD"].read_text())
    assert script["page_with"](recorded) == script["PAGE"].read_text(encoding="utf-8")
