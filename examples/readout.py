"""RepWalkPooling as the readout of a stock GNN, on graphs with cycles that are not language.

Each graph is a network of sensors with one base station. A sensor has a reading, and may be broken, in
which case it passes nothing on. The task: do the readings that get through to the base, each by its
shortest route, add up to more than 0? That is a question about paths, so it suits a walk. The second
task asks the same of all readings, which a plain mean answers.
"""

import statistics

import torch
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GraphSAGE, global_mean_pool
from torch_geometric.nn.aggr import AttentionalAggregation
from torch_geometric.utils import to_undirected

from aspectgraph.graphs import spanning_tree
from aspectgraph.models import RepWalkPooling

WIDTH = 16
READOUTS = ("global_mean_pool", "AttentionalAggregation", "RepWalkPooling")


def network(task, size=30):
    ring = torch.stack([torch.arange(size), torch.arange(size).roll(1)])
    edge_index = to_undirected(torch.cat([ring, torch.randint(size, (2, 6))], dim=1))
    base = torch.arange(size) == torch.randint(size, ())
    readings, broken = torch.randn(size) * ~base, (torch.rand(size) < 0.15) & ~base
    (parents, children), _ = spanning_tree(edge_index, base)
    heard = base.clone()
    for _ in range(size // 2):
        heard[children] = heard[parents] & ~broken[children]
    total = readings[heard].sum() if task == "routed" else readings.sum()
    x = torch.stack([readings, broken, base], dim=1)
    return Data(x=x, edge_index=edge_index, root_mask=base, y=(total > 0).long())


class Classifier(torch.nn.Module):
    def __init__(self, readout):
        super().__init__()
        self.gnn = GraphSAGE(3, WIDTH, num_layers=3)
        self.readout = readout
        self.attention, self.walk = AttentionalAggregation(torch.nn.Linear(WIDTH, 1)), RepWalkPooling(WIDTH)
        self.classify = torch.nn.Linear(WIDTH, 2)

    def forward(self, batch):
        x = self.gnn(batch.x, batch.edge_index)
        if self.readout == "RepWalkPooling":
            return self.classify(self.walk(x, batch.edge_index, root_mask=batch.root_mask, batch=batch.batch))
        pool = self.attention if self.readout == "AttentionalAggregation" else global_mean_pool
        return self.classify(pool(x, batch.batch))


def accuracy(readout, train, test, epochs, seed):
    torch.manual_seed(seed)
    model = Classifier(readout)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(epochs):
        for batch in train:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(batch), batch.y).backward()
            optimizer.step()
    with torch.no_grad():
        return torch.cat([model(batch).argmax(1) == batch.y for batch in test]).float().mean().item()


def main(graphs=2000, epochs=15, seeds=3):
    scores = {}
    for task in ("routed", "all"):
        torch.manual_seed(0)
        train, test = (list(DataLoader([network(task) for _ in range(n)], 64)) for n in (graphs, graphs // 2))
        for readout in READOUTS:
            found = [accuracy(readout, train, test, epochs, seed) for seed in range(seeds)]
            scores[task, readout] = statistics.mean(found)
            print(f"{task:7} {readout:23} {scores[task, readout]:.1%} ± {statistics.pstdev(found):.1%}")
    return scores


if __name__ == "__main__":
    main()
