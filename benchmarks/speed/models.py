"""Each of our models from raw text and spans to labels, for the plot of accuracy against throughput."""

import aspectgraph
from aspectgraph.benchmarks.timing import median_rate
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.pipeline.folder import ARCHITECTURES
from aspectgraph.training.building import new_parts
from aspectgraph.training.data import TrainingData
from aspectgraph.training.settings import resolve


def model_rates(work: Workload) -> dict[str, float]:
    """Aspects per second. Speed doesn't depend on the weights' values, so only the bundled model is trained."""
    data, parser, texts = TrainingData(work.examples["rest14", "train"], [], {}), Parser(), work.raw_pairs

    def untrained(arch: str, preset: str | None = None, **given: object) -> aspectgraph.Analyzer:
        config, settings = resolve(ARCHITECTURES[arch], preset, given)
        return aspectgraph.Analyzer(new_parts(ARCHITECTURES[arch], settings, config, data, parser), work.device, parser)

    def rate(model: aspectgraph.Analyzer, every: int = 1) -> float:
        return median_rate(lambda: sum(map(len, model.pipe(texts[::every]))), work.device, min(work.repeats, 3))

    return {
        "Bundled": rate(aspectgraph.load(device=work.device)),
        "RepWalk": rate(untrained("repwalk", vectors=None)),
        "SA-GCN, small": rate(untrained("sagcn", "small"), 5),
        "No graph, small": rate(untrained("pair", "small"), 5),
        "SA-GCN, BERT-base": rate(untrained("sagcn", encoder=work.bert), 20),
    }
