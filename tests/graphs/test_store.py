import numpy as np
import torch
from forests import FOOD, TWO_ROOTS
from hypothesis import given, strategies
from torch_geometric.data import Batch

from aspectgraph.graphs import SyntaxGraphBuilder, Vocabulary
from aspectgraph.graphs.contexts import Context, contexts_of
from aspectgraph.graphs.samplers import plan_batches
from aspectgraph.graphs.store import GraphStore


@given(strategies.lists(strategies.integers(0, 2), min_size=1, max_size=6))
def test_a_cut_batch_equals_a_collated_one(chosen):
    vocabulary, cases = Vocabulary().add([FOOD, TWO_ROOTS]), [(FOOD, (4, 8)), (TWO_ROOTS, None), (FOOD, (25, 34))]
    store = GraphStore([contexts_of(parse, [span])[0] for parse, span in cases], vocabulary, vocabulary.label_names)
    graphs = [SyntaxGraphBuilder(vocabulary)(*cases[i], vocabulary.label_names[i]) for i in chosen]
    cut, collated = store.batch(np.array(chosen)), Batch.from_data_list(graphs)
    assert set(cut.keys()) == set(collated.keys())
    for key, value in collated.items():
        assert torch.equal(cut[key], value) if torch.is_tensor(value) else cut[key] == value


def test_batches_hold_each_graph_once_and_keep_sentences_together():
    sentence = np.repeat(np.arange(50), 2)
    plan = plan_batches(sentence % 17 + 3, sentence, 8, np.random.default_rng(0))
    assert sorted(np.concatenate(plan)) == list(range(100))
    assert all(len(set(sentence[batch])) == len(batch) // 2 for batch in plan)


def test_opinions_mark_the_words_that_they_touch_in_the_context():
    contexts = [Context(FOOD, (1, 2), shift=100), Context(FOOD, (6, 8))]
    store = GraphStore(contexts, Vocabulary(), opinions=[[(110, 113), (0, 50)], []])
    assert store.batch(np.arange(2)).opinion_mask.nonzero().flatten().tolist() == [2, 3]
