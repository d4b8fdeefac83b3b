"""RepWalkConv on trees that are not language: which taps of a pipe network get water?

Each pipe is of one of three kinds, and kind 2 is blocked. The layer sees only which junctions are wet,
and must work that out.
"""

import torch
from torch_geometric.data import Batch, Data

from aspectgraph.models import RepWalkConv


def network(size=30):
    parents = [int(torch.randint(node, ())) for node in range(1, size)]
    kinds, wet = torch.randint(3, (size - 1,)), [True]
    for parent, kind in zip(parents, kinds.tolist(), strict=True):
        wet.append(wet[parent] and kind != 2)
    edge_index = torch.tensor([parents, list(range(1, size))])
    return Data(x=torch.ones(size, 1), edge_index=edge_index, edge_type=kinds, y=torch.tensor(wet).float())


def main():
    torch.manual_seed(0)
    train, test = (Batch.from_data_list([network() for _ in range(50)]) for _ in range(2))
    conv = RepWalkConv(in_channels=1, num_relations=3, relation_channels=4)
    optimizer = torch.optim.Adam(conv.parameters(), lr=0.1)
    for _ in range(60):
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy(conv(train.x, train.edge_index, train.edge_type), train.y).backward()
        optimizer.step()

    reach, flow = conv(test.x, test.edge_index, test.edge_type, return_edge_probabilities=True)
    for kind in range(3):
        print(f"a pipe of kind {kind} is open with probability {flow[test.edge_type == kind].mean():.2f}")
    accuracy = ((reach > 0.5) == test.y.bool()).float().mean().item()
    print(f"accuracy on new networks: {accuracy:.3f}")
    return accuracy


if __name__ == "__main__":
    main()
