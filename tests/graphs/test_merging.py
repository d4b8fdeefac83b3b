import pytest
import torch
from torch_geometric.data import Batch

from aspectgraph.errors import InputError
from aspectgraph.graphs import MergeTagsAndRelations, Parse, SyntaxGraphBuilder, Vocabulary

TAGS = ["VBZ", "VB", "NNS", "NNP", "JJR", "JJS", "JJ", "RB", "RB", "RB", "RB"]
RELATIONS = ["ROOT", "nsubj", "csubjpass", "dobj", "iobj", "aux", "auxpass", "nmod", "nmod:tmod", "nmod:poss", "det"]
PARSE = Parse(list("abcdefghijk"), [-1] + [0] * 10, RELATIONS, TAGS)


def test_each_group_takes_the_id_of_its_first_member_and_edges_keep_their_direction():
    build = SyntaxGraphBuilder()
    graph, vocabulary = build(PARSE, (4, 5)), build.vocabulary
    before, merged = graph.clone(), MergeTagsAndRelations(vocabulary)(graph)
    tags = [vocabulary.tags.names[number] for number in merged.tag]
    assert tags == ["VBZ", "VBZ", "NNS", "NNS", "JJR", "JJR", "JJ", *["RB"] * 4, *["<unk>"] * 11]
    relations = [vocabulary.relations.names[number] for number in merged.edge_type]
    assert relations[:10] == ["r#nsubj", "nsubj", "dobj", "dobj", "aux", "aux", "nmod", "nmod", "nmod:poss", "det"]
    assert relations[10:] == ["ext"] * 11
    assert torch.equal(graph.edge_type, before.edge_type)


def test_a_batch_is_merged_as_its_graphs_are():
    build = SyntaxGraphBuilder()
    graphs = [build(PARSE, (0, 1)), build(PARSE, (4, 5))]
    merge = MergeTagsAndRelations(build.vocabulary)
    together, singly = merge(Batch.from_data_list(graphs)), Batch.from_data_list([merge(graph) for graph in graphs])
    assert torch.equal(together.tag, singly.tag)
    assert torch.equal(together.edge_type, singly.edge_type)


def test_graphs_with_other_ids_are_refused():
    with pytest.raises(InputError, match="the vocabulary of their dataset"):
        MergeTagsAndRelations(Vocabulary(tags=TAGS[::-1]))(SyntaxGraphBuilder()(PARSE, (0, 1)))
