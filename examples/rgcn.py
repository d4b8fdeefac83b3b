"""A stock PyG model on our graphs, in a plain PyG loop.

python examples/rgcn.py [DATASET_OR_FILE] [VECTORS]
"""

import sys
from pathlib import Path

import torch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import RGCNConv, global_max_pool

from aspectgraph.datasets import AspectFileDataset, AspectSentiment


class RGCN(torch.nn.Module):
    def __init__(self, features, relations, classes):
        super().__init__()
        self.project = torch.nn.Linear(features, 64)
        self.convs = torch.nn.ModuleList(RGCNConv(64, 64, relations, num_bases=8) for _ in range(2))
        self.classify = torch.nn.Linear(64, classes)

    def forward(self, batch):
        x = self.project(batch.x).relu()
        for conv in self.convs:
            # Our edges point away from the aspect; here the messages should flow towards it.
            x = conv(x, batch.edge_index.flip(0), batch.edge_type).relu()
        return self.classify(global_max_pool(x * batch.aspect_mask[:, None], batch.batch))


def main(source="rest14", vectors="en_core_web_lg", epochs=5):
    torch.manual_seed(0)
    if Path(source).is_file():
        data = AspectFileDataset("data", source, vectors=vectors)
        fit, val = data[:0.8], data[0.8:]
    else:
        fit, val = (AspectSentiment("data", source, split, vectors=vectors) for split in ("fit", "val"))
    model = RGCN(fit.num_features, fit.num_relations, fit.num_classes)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    for epoch in range(epochs):
        for batch in DataLoader(fit, batch_size=32, shuffle=True):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(batch), batch.y).backward()
            optimizer.step()
        with torch.no_grad():
            right = sum((model(batch).argmax(1) == batch.y).sum().item() for batch in DataLoader(val, 256))
        print(f"epoch {epoch + 1}: validation accuracy {right / len(val):.3f}")
    return right / len(val)


if __name__ == "__main__":
    main(*sys.argv[1:])
