import json

import torch
from torch_geometric.nn import global_mean_pool

TEXT = "The food is good but the service is slow."
HEADER = ["text", "aspect", "label"]


def flags(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


class Bag(torch.nn.Module):
    def __init__(self, vocabulary, width=4):
        super().__init__()
        self.words = torch.nn.Embedding(len(vocabulary.words), width)
        self.norm, self.out = torch.nn.BatchNorm1d(width), torch.nn.Linear(width, len(vocabulary.labels))

    def forward(self, batch):
        return self.out(global_mean_pool(self.norm(self.words(batch.word)), batch.batch))

    def loss(self, batch):
        return torch.nn.functional.cross_entropy(self(batch), batch.y)
