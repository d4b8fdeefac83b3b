"""A GCN whose edges a `pre_transform` weights from a lexicon, in the manner of Sentic GCN (Liang et al. 2022).

python examples/sentic_gcn.py [DATASET_OR_FILE]
"""

import sys

import torch
from torch_geometric.nn import GCNConv, global_add_pool

import aspectgraph
from aspectgraph.models import AspectClassifier

# How strong a feeling each word shows. It is tiny and model-written; a real one, such as SenticNet, goes here.
LEXICON = {"great": 1.0, "awful": 1.0, "delicious": 1.0, "good": 0.7, "bad": 0.7, "rude": 0.7, "slow": 0.5}


def add_lexicon_weights(graph):
    """An edge weighs more for each end that shows a feeling, or is the aspect. A stop node's word is empty."""
    words = [graph.text[start:end].lower() for start, end in graph.offsets.tolist()]
    strength = torch.tensor([LEXICON.get(word, 0.0) for word in words]) + graph.aspect_mask
    is_between_words = ~graph.stop_mask[graph.edge_index[1]]
    graph.edge_weight = (1 + strength[graph.edge_index].sum(0)) * is_between_words
    return graph


class SenticGCN(AspectClassifier):
    def __init__(self, vocabulary, layers=2, **settings):
        super().__init__(vocabulary, **settings)
        self.convs = torch.nn.ModuleList(GCNConv(self.channels, self.channels) for _ in range(layers))
        self.classifier = torch.nn.Linear(self.channels, self.num_classes)

    def forward(self, batch):
        x = self.node_features(batch)
        both_ways = torch.cat([batch.edge_index, batch.edge_index.flip(0)], dim=1)
        for conv in self.convs:
            x = x + conv(x, both_ways, batch.edge_weight.repeat(2)).relu()
        return self.classifier(global_add_pool(x * batch.root_mask[:, None], batch.batch))


if __name__ == "__main__":
    sentic = {"arch": SenticGCN, "pre_transform": add_lexicon_weights}
    print(aspectgraph.compare(sys.argv[1:] or "rest14", {"CDT": "cdt", "Sentic": sentic}, seeds=3))
