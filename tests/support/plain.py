"""Each layer and model as its paper or its authors' code has it: one graph at a time, with loops and dense matrices."""

import math

import torch
from torch_geometric.data import Batch

EXACT = {"atol": 1e-11, "rtol": 1e-9}


def gradients(out, upstream, inputs):
    return torch.autograd.grad((out * upstream).sum() + 0 * sum(t.sum() for t in inputs), inputs)


def opening(conv, source, target, relation):
    """RepWalk's eq. 1."""
    w_p = torch.cat([conv.weight[:, 0], conv.weight[:, 1]])
    return torch.sigmoid(torch.cat([source, target]) @ w_p @ conv.relation[relation] + conv.bias)


def walk(conv, x, edge_index, edge_type, roots=None):
    into = {v: (u, opening(conv, x[u], x[v], r)) for u, v, r in zip(*edge_index.tolist(), edge_type, strict=True)}
    reach = []
    for node in range(len(x)):
        product = torch.ones((), dtype=x.dtype)
        while node in into and (roots is None or not roots[node]):
            node, p = into[node]
            product = product * p
        reach.append(product if roots is None or roots[node] else 0 * product)
    return torch.stack(reach)


def search(edges, roots):
    """Breadth-first over `(source, target, ...)`: each node's depth, and the lowest edge that first reaches it."""
    depth, into, level = dict.fromkeys(roots, 0), {}, set(roots)
    while level:
        for edge in sorted(edge for edge in edges if edge[0] in level):
            if edge[1] not in depth:
                depth[edge[1]], into[edge[1]] = depth[edge[0]] + 1, edge
        level = {node for node, edge in into.items() if edge[0] in level}
    return depth, into


def transcribed_block(conv, h):
    """SA-GCN's eqs. 4 to 11, node by node."""
    n, size = len(h), conv.channels // conv.heads
    parts = h.split(size, dim=1)
    scores = [(part @ conv.key.weight.T) @ (part @ conv.query.weight.T).T / math.sqrt(size) for part in parts]
    outputs = []
    for own, gcn in zip(scores, conv.convs, strict=True):
        votes = sum(scores) if conv.selection == "head-independent" else own
        a = torch.eye(n, dtype=h.dtype)
        for p in range(n):
            top = sorted((q for q in range(n) if q != p), key=lambda q, p=p: -votes[p, q].item())[: conv.k]
            heard = top if conv.masking == "exclude" else [q for q in range(n) if q != p]
            a[p, heard] = (own[p, heard] * torch.tensor([q in top for q in heard])).softmax(dim=0)
        outputs.append((a @ h @ gcn.lin.weight.T).relu() + h @ gcn.lin.weight.T)
    return torch.cat(outputs, dim=1)


def _highway(highway, x):
    for step in highway.steps:
        change, gate = step(x).chunk(2, dim=1)
        x = gate.sigmoid() * change.relu() + (1 - gate.sigmoid()) * x
    return x


def _recur(network, x):
    for layer in getattr(network, "layers", ()):
        x = layer(x)[0]
    for forwards, backwards in zip(getattr(network, "forwards", ()), getattr(network, "backwards", ()), strict=True):
        x = torch.cat([forwards(x)[0], backwards(x.flip(0))[0].flip(0)], dim=1)
    return x


class Plain:
    """One graph under a model with a recurrent encoder."""

    def __init__(self, model, graph):
        self.model, self.graph, self.n, encoder = model, graph, len(graph.word) // 2, model.encoder
        self.aspect = graph.aspect_mask.nonzero().flatten().tolist()
        self.term = self.aspect or list(range(self.n))
        start, end = (self.aspect[0], self.aspect[-1] + 1) if self.aspect else (0, 0)
        self.distance = torch.tensor([min(i - start, 0) + max(i - end + 1, 0) if end else 0 for i in range(self.n)])
        tables = ((encoder.words, graph.word), (encoder.tags, graph.tag), (encoder.positions, self.distance + 80))
        x = _highway(encoder.highway, torch.cat([table(ids[: self.n]) for table, ids in tables if table], dim=1))
        if encoder.markers is None:
            self.h = _recur(encoder.gru, x)
        else:
            h = _recur(
                encoder.gru, torch.cat([x[:start], encoder.markers[:1], x[start:end], encoder.markers[1:], x[end:]])
            )
            self.h = torch.cat([h[:start], h[start + 1 : end + 1], h[end + 2 :]])
        self.x_t = _recur(encoder.gru, x[self.term]) if encoder.term_apart else self.h[self.term]

    def edges(self, typed=False):
        """Between words, in both directions."""
        types = (self.graph.edge_type // 2).tolist() if typed else [0] * self.graph.num_edges
        edges = [edge for edge in zip(*self.graph.edge_index.tolist(), types, strict=True) if max(edge[:2]) < self.n]
        return edges + [(b, a, kind) for a, b, kind in edges]

    def adjacency(self, edges, size):
        a = torch.eye(size, dtype=self.h.dtype)
        for source, target, _ in edges:
            a[source, target] = 1
        return a

    def PairClassifier(self):
        return self.model.classifier(self.x_t.mean(0))

    def RepWalk(self):
        model, graph, h = self.model, self.graph, self.h
        alpha = torch.full((self.n,), 1 / self.n, dtype=h.dtype)
        if model.conv:
            types = graph.edge_type * model.config.use_relations
            reach = walk(model.conv, torch.cat([h, 0 * h]), graph.edge_index, types, graph.root_mask)
            alpha = reach[self.n :] * ~graph.aspect_mask[: self.n]
        return model.classifier(torch.cat([alpha @ h, h[self.term].mean(0)]) if model.config.read_aspect else alpha @ h)

    def SAGCN(self):
        model, others = self.model, [word for word in range(self.n) if word not in self.aspect]
        node = [others.index(word) + 1 if word in others else 0 for word in range(self.n)]
        edges, root = [(node[a], node[b], 0) for a, b, _ in self.edges()], node[int(self.graph.root_mask.nonzero())]
        a = self.adjacency(edges if self.aspect else [*edges, (0, root, 0), (root, 0, 0)], len(others) + 1)
        h = torch.cat([model.term_scorer(self.x_t).softmax(0).T @ self.x_t, self.h[others]])
        for conv in model.tree:
            h = (a @ h @ conv.lin.weight.T).relu()
        h = model.projection(h)
        for block in model.blocks:
            h = transcribed_block(block, h)
        return model.classifier(h[0])

    def ASGCN(self):
        join, g = self.model.vocabulary.relations["join"] // 2, self.h
        a = self.adjacency([edge for edge in self.edges(typed=True) if edge[2] != join], self.n)
        q = [
            0 if i in self.aspect else 1 - abs(d) / (self.n - len(self.aspect))
            for i, d in enumerate(self.distance.tolist())
        ]
        for conv in self.model.convs:
            g = (a @ (g.new_tensor(q)[:, None] * g) @ conv.lin.weight.T / (a.sum(1, True) + 1) + conv.bias).relu()
        return self.model.classifier((self.h @ g[self.term].sum(0)).softmax(0) @ self.h)

    def CDT(self):
        a, g = self.adjacency(self.edges(), self.n), self.h
        for conv in self.model.convs:
            g = ((a @ g @ conv.lin.weight.T + conv.bias) / (a.sum(1, True) + 1)).relu()
        return self.model.classifier(g[self.term].mean(0))

    def RGAT(self):
        model, labels = self.model, []
        depth, into = search(self.edges(typed=True), self.aspect)
        for word in range(self.n):
            if depth.get(word, 5) > 4:
                labels.append(5)
            elif depth[word] == 0 or into[word][2] == model.vocabulary.relations["punct"] // 2:
                labels.append(0)
            else:
                labels.append(6 + into[word][2] if depth[word] == 1 else depth[word])
        rho = _highway(model.highway, model.labels(torch.tensor(labels)))
        relational = sum(head(rho).flatten().softmax(0) @ self.h for head in model.heads) / len(model.heads)
        return model.classifier(torch.cat([relational, (self.h @ self.x_t.mean(0)).softmax(0) @ self.h]))


def plain_logits(model, data):
    graphs = data.to_data_list() if isinstance(data, Batch) else data
    return torch.stack([getattr(Plain(model, graph), type(model).__name__)() for graph in graphs])
