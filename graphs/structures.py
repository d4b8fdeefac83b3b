"""The structure that each model reads off a batch. A model names one of these as its `transform`."""

from typing import NamedTuple

import torch
from torch import Tensor

from aspectgraph.graphs.spanning import with_stop_edges
from aspectgraph.graphs.view import BatchView
from aspectgraph.graphs.vocabulary import EXT_ID


class Tree(NamedTuple):
    """Words and their stop nodes, with edges that point away from the roots.

    Attributes:
        words: `[words]`, each word's node.
        stops: `[words]`, each word's stop node.
        max_depth: A bound on the edges in any path; `None` to find it, and any cycle, by reading the device.
    """

    edge_index: Tensor
    edge_type: Tensor
    root_mask: Tensor
    words: Tensor
    stops: Tensor
    max_depth: int | None

    @classmethod
    def of_heads(cls, heads: Tensor, relations: Tensor, max_depth: int | None = None) -> "Tree":
        """From each word's head, or -1. Edge i leads to word i (a loop at a root), and the stop edges follow."""
        words, stops = torch.arange(2 * len(heads), device=heads.device).view(2, -1)
        into_words = torch.stack([heads.where(heads >= 0, words), words])
        edge_index, edge_type = with_stop_edges(into_words, relations, len(heads), EXT_ID)
        root_mask = torch.cat([heads < 0, stops < 0])
        return cls(edge_index, edge_type, root_mask, words, stops, None if max_depth is None else max_depth + 1)


def syntax_tree(graphs: BatchView, num_relations: int | None) -> Tree:
    """The graphs as they are, which must be forests that hang from their roots. Without relations, every type is 0."""
    edge_index, max_depth = graphs.edge_index(), graphs.max_depth
    source, target = edge_index
    if max_depth is None:
        is_stop, word = graphs.data.stop_mask.bool(), graphs.word_of_node()
        parents = torch.zeros_like(word).index_add(0, target, torch.ones_like(target))
        remedy = "RepWalk needs each edge once, from parent to child: remove the transform that adds or turns edges."
        graphs.fail_if(source == target, f"The graph is not a forest: it has self-loops. {remedy}")
        graphs.fail_if(parents > 1, f"The graph is not a forest: a node has several parents. {remedy}")
        graphs.fail_if(is_stop[source], f"The edges are reversed: one leads out of a stop node. {remedy}")
        graphs.fail_if(
            is_stop[target] & (word[source] != word[target]),
            "A stop node hangs from another word than its own. Keep the stop nodes in the order of their words.",
        )
    root_mask = graphs.root_mask(edge_index)
    if max_depth is None:
        graphs.fail_if(
            root_mask[target],
            "An edge leads into the root, so it is reversed or root_mask has moved. To move the root, use Reroot().",
        )
        max_depth = None if graphs.may_sync else int(graphs.lengths.max())
    edge_type = graphs.edge_type(edge_index, num_relations) if num_relations else torch.zeros_like(source)
    return Tree(edge_index, edge_type, root_mask, graphs.words, graphs.stops, max_depth)


def word_edges(graphs: BatchView, edge_index: Tensor, dropped: Tensor | None = None) -> Tensor:
    """The edges, numbered by word. Any at a stop node or `dropped` becomes a self-loop, which keeps the shape known."""
    at_stop = graphs.data.stop_mask.bool()[edge_index].any(0)
    source, target = graphs.word_of_node()[edge_index]
    return torch.stack([source, source.where(at_stop if dropped is None else at_stop | dropped, target)])


class WordTree(NamedTuple):
    """The undirected tree of the words, with self-loops.

    Attributes:
        edge_index: `[2, edges]`, numbered by word.
        counted: `[edges]`. An edge counts once however often it is given; on a GPU the repeats stay, as false.
        degree: `[words]`, the edges that count at each word.
    """

    edge_index: Tensor
    counted: Tensor
    degree: Tensor


def word_tree(graphs: BatchView, without: int | None = None, num_relations: int = 0) -> WordTree:
    """The edges of the relation `without`, one of `num_relations`, are left out in both directions."""
    edge_index, count = graphs.edge_index(), len(graphs.words)
    dropped = None if without is None else graphs.edge_type(edge_index, num_relations) // 2 == without // 2
    source, target = word_edges(graphs, edge_index, dropped)
    loops = torch.arange(count, device=source.device) * (count + 1)
    cells = torch.cat([loops, source * count + target, target * count + source]).sort().values
    counted = cells.diff(prepend=cells.new_full((1,), -1)) > 0
    if cells.is_cpu:
        cells, counted = cells[counted], counted[counted]
    source, target = cells % count, cells // count
    return WordTree(
        torch.stack([source, target]), counted, torch.zeros_like(loops).index_add(0, target, counted.long())
    )


class Contracted(NamedTuple):
    """Dense graphs in which slot 0 is the aspect and word i has slot i + 1. The aspect's own words are padding.

    Attributes:
        adjacency: `[graphs, slots, slots]`, undirected, with self-loops.
        mask: `[graphs, slots]`, false at padding.
        cells: `[words]`, each word's place among all the slots.
    """

    adjacency: Tensor
    mask: Tensor
    cells: Tensor


def contracted_tree(graphs: BatchView) -> Contracted:
    """SA-GCN's graphs: one node takes over the aspect's edges. A NULL target has none, and is linked to the root."""
    edge_index, count, slots = graphs.edge_index(), len(graphs.lengths), int(graphs.lengths.max()) + 1
    null_roots = graphs.root_mask(edge_index)[graphs.words] & graphs.in_null_target
    source, target = word_edges(graphs, edge_index)
    first, slot = graphs.graph * slots, (graphs.position + 1).masked_fill(graphs.in_aspect, 0)
    links = torch.cat([(first + slot)[source] * slots + slot[target], first * slots + slot * null_roots])
    adjacency = null_roots.new_zeros(count * slots * slots).index_fill(0, links, True).view(count, slots, slots)
    mask = null_roots.new_zeros(count * slots).index_fill(0, torch.cat([first, first + slot]), True).view(count, slots)
    loops = torch.eye(slots, dtype=torch.bool, device=graphs.device)
    return Contracted(adjacency | adjacency.mT | loops, mask, first + graphs.position + 1)
