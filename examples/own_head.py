"""Your own head on our encoders, trained, saved and served by our trainer.

python examples/own_head.py [DATASET_OR_FILE] [OUT]
"""

import sys

import torch
from torch_geometric.nn import GATConv, global_add_pool
from torch_geometric.utils import to_undirected

import aspectgraph
from aspectgraph.models import AspectClassifier


class TreeAttention(AspectClassifier):
    """Any `torch.nn.Module` with this constructor, `forward` and `loss` will do. This base brings an encoder."""

    def __init__(self, vocabulary, width=64, **settings):
        super().__init__(vocabulary, **settings)
        self.conv = GATConv(self.channels, width)
        self.classifier = torch.nn.Linear(self.channels + width, self.num_classes)

    def forward(self, batch):
        x = self.node_features(batch)
        x = torch.cat([x, self.conv(x, to_undirected(batch.edge_index)).relu()], dim=1)
        return self.classifier(global_add_pool(x * batch.aspect_mask[:, None], batch.batch))


def main(data="rest14", out="runs/own-head", **settings):
    aspectgraph.train(data, arch=TreeAttention, out=out, width=32, **settings)
    model = aspectgraph.load(out, arch=TreeAttention)
    predictions = model.predict("The food is good but the service is slow.", ["food", "service"])
    for prediction in predictions:
        print(prediction.aspect, prediction.label)
    return predictions


if __name__ == "__main__":
    main(*sys.argv[1:])
