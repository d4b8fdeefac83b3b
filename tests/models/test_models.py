import numpy as np
import pytest
import torch
from forests import FOOD, sample_batch, sample_graphs
from torch.testing import assert_close
from torch_geometric.data import Batch
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

from aspectgraph.errors import InputError
from aspectgraph.graphs import Parse, SyntaxGraphBuilder
from aspectgraph.graphs.layout import Layout
from aspectgraph.models import SAGCN, PairClassifier, RepWalk
from aspectgraph.models.kernels.compiled import compiled_layers

GRU = {"encoder": "gru", "vectors": None, "word_size": 6, "tag_size": 3, "gru_size": 4}
ABLATIONS = ["use_words", "use_tags", "use_relations", "use_graph", "use_gru"]
VARIANTS = [
    (RepWalk, {}),
    (RepWalk, {"markers": True, "gru_layers": 2}),
    *((RepWalk, {switch: False}) for switch in ABLATIONS),
    (SAGCN, {}),
    (SAGCN, {"selection": "head-dependent", "k": 1, "blocks": 1}),
    (SAGCN, {"tree_layers": 0}),
    (SAGCN, {"tree_layers": 2, "blocks": 0}),
    (PairClassifier, {}),
]


@pytest.mark.parametrize("on_bert", [False, True])
@pytest.mark.parametrize(("kind", "settings"), VARIANTS)
def test_each_variant_ignores_its_company_and_trains_every_weight(kind, settings, on_bert, tiny_bert):
    vocabulary, graphs = sample_graphs()
    model = kind(vocabulary, **({"encoder": tiny_bert} if on_bert else GRU), **settings).double().eval()
    batch = Batch.from_data_list(graphs)
    assert_close(model(batch), torch.cat([model(graph) for graph in graphs]))
    model.train().loss(batch).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())


def test_repwalk_is_eqs_2_to_7():
    vocabulary, graphs = sample_graphs()
    model = RepWalk(vocabulary, **GRU, beta=0.3).double().eval()
    logits, totals = [], []
    for graph in graphs:
        n = graph.num_nodes // 2
        g = torch.cat([model.encoder.words(graph.word[:n]), model.encoder.tags(graph.tag[:n])], dim=1)
        q = model.encoder.gru.layers[0](g)[0]
        reach = model.conv(torch.cat([q, torch.zeros_like(q)]), graph.edge_index, graph.edge_type)
        alpha = reach[n:] * ~graph.aspect_mask[:n]
        logits.append(model.classifier(alpha @ q))
        totals.append(alpha.sum())
    batch, logits = Batch.from_data_list(graphs), torch.stack(logits)
    entropy = torch.nn.functional.cross_entropy(logits, batch.y, label_smoothing=0.015)
    assert_close(model(batch), logits)
    assert_close(model.loss(batch), entropy + 0.3 * torch.stack(totals).square().mean())


@pytest.mark.parametrize(
    ("switch", "field"),
    [("use_words", "word"), ("use_tags", "tag"), ("use_relations", "edge_type"), ("use_graph", "edge_type")],
)
def test_an_ablation_is_blind_to_what_it_removes(switch, field):
    vocabulary, batch = sample_batch()
    changed = batch.clone()
    changed[field] = torch.ones_like(batch[field])
    for kept in (True, False):
        model = RepWalk(vocabulary, **GRU, **{switch: kept}).eval()
        assert torch.allclose(model(batch), model(changed), atol=1e-6) is not kept


def test_aspects_of_one_sentence_share_the_encoder():
    vocabulary, batch = sample_batch()
    encoded = RepWalk(vocabulary, **GRU).encoder(batch, Layout.of(batch))
    assert (len(set(encoded.word_rows)), len(encoded.word_rows)) == (11 + 1 + 4, 2 * 11 + 1 + 2 * 4)


def test_sagcn_is_eqs_1_to_3_and_12(tiny_bert):
    vocabulary, graphs = sample_graphs()
    model, graph = SAGCN(vocabulary, encoder=tiny_bert).double().eval(), graphs[2]
    pair = model.encoder.pairs.tokenizer.encode(graph.text, "wine list")
    inputs = {"input_ids": torch.tensor([pair.ids]), "token_type_ids": torch.tensor([pair.type_ids])}
    from transformers import AutoModel

    hidden = AutoModel.from_pretrained(tiny_bert).double()(**inputs).last_hidden_state[0]
    words, x_t = hidden[1:12], hidden[13:15]
    w1, _, w2, _ = model.term_scorer
    h_a = w2(w1(x_t).tanh()).tanh().flatten().softmax(0) @ x_t
    node = [1, 2, 3, 4, 5, 6, 0, 0, 7, 8, 9]
    a = torch.eye(10).double()
    for word, head in enumerate(FOOD.heads):
        if head >= 0:
            a[node[word], node[head]] = a[node[head], node[word]] = 1
    h = (a @ torch.cat([h_a[None], words[:6], words[8:]]) @ model.tree[0].lin.weight.T).relu()
    for block in model.blocks:
        h = block(h[None])[0]
    w1, _, w2 = model.classifier
    assert_close(model(graph)[0], w2(w1(h[0]).tanh()))


@pytest.mark.parametrize("reset", [False, True])
@pytest.mark.parametrize("settings", [{}, {"blocks": 4}, {"tree_layers": 3}])
def test_sagcn_starts_with_eq_12_unsaturated_at_any_depth(settings, reset, tiny_bert):
    torch.manual_seed(0)
    vocabulary, graphs = sample_graphs()
    model, seen = SAGCN(vocabulary, encoder=tiny_bert, **settings).eval(), []
    for block in model.blocks if reset else ():
        block.reset_parameters()
    model.classifier[1].register_forward_hook(lambda _, __, out: seen.append(out))
    model(Batch.from_data_list(graphs))
    assert 0.02 < seen[0].abs().mean() < 0.4


def test_sagcn_hangs_a_null_target_from_the_root():
    graph = sample_graphs()[1][4]
    assert SAGCN._adjacency(graph.edge_index, Layout.of(graph), 5)[0, 0].tolist() == [True, True, False, False, False]


def test_graphs_with_other_ids_are_refused_but_older_ones_are_not():
    vocabulary, graphs = sample_graphs()
    model = RepWalk(vocabulary, **GRU)
    assert graphs[0].vocabulary_stamp != vocabulary.stamp and model(graphs[0]).shape == (1, 3)
    with pytest.raises(InputError, match="vocabulary=model.vocabulary"):
        model(SyntaxGraphBuilder()(Parse(["other"], [-1], ["root"]), (0, 5)))


def test_masking_an_edge_lowers_the_weights_below_it_alone():
    vocabulary, (graph, *_) = sample_graphs()
    model = RepWalk(vocabulary, **GRU).eval()
    before = model.trace(graph).weights
    set_masks(model, torch.where(graph.edge_index[1] == 8, 0.25, 1.0), graph.edge_index, apply_sigmoid=False)
    after = model.trace(graph).weights
    clear_masks(model)
    assert_close(after, before * torch.tensor([1] * 5 + [0.25] * 5 + [1]))


def test_gnn_explainer_finds_the_path_to_the_opinion(trained):
    import aspectgraph

    model = aspectgraph.load(trained, device="cpu").module
    graph = SyntaxGraphBuilder(model.vocabulary)("The food is awful but the service is good.", (4, 8))
    config = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}
    explainer = Explainer(model, GNNExplainer(epochs=60, lr=0.1), "model", config, edge_mask_type="object")
    x = model.node_features(graph).detach()
    assert_close(model(x, graph.edge_index, graph=graph), model(graph))
    mask = explainer(x, graph.edge_index, graph=graph).edge_mask
    assert mask[graph.edge_index[1] == 2] > 0.5  # The edge from "food" to "is", which every useful path takes.
    assert (mask < 0.5).any()
    set_masks(model, (mask > 0.5).float(), graph.edge_index, apply_sigmoid=False)
    assert model.vocabulary.label_names[model(graph).argmax()] == "negative"


@pytest.mark.parametrize("kind", [RepWalk, SAGCN])
def test_compiled_buckets_give_the_same_and_compile_once(kind):
    vocabulary, graphs = sample_graphs()
    model, compilations = kind(vocabulary, **GRU).eval(), []
    batches = [Batch.from_data_list(part) for part in (graphs, graphs[:2], graphs[1:])]
    plain = [(model(batch), torch.autograd.grad(model.loss(batch), list(model.parameters()))) for batch in batches]
    torch.compiler.reset()
    with compiled_layers(model, torch.device("cpu"), backend=lambda graph, _: compilations.append(1) or graph.forward):
        for batch, (logits, grads) in zip(batches, plain, strict=True):
            assert_close(model(batch), logits)
            assert_close(torch.autograd.grad(model.loss(batch), list(model.parameters())), grads)
    assert len(compilations) == 1


def test_segment_sums_go_through_torch_scatter(monkeypatch, tiny_bert):
    scatter = pytest.importorskip("torch_scatter", reason="`make test-scatter` builds torch-scatter")
    (vocabulary, batch), calls, real = sample_batch(), [], scatter.segment_csr
    model = RepWalk(vocabulary, encoder=tiny_bert).eval()
    monkeypatch.setattr(scatter, "segment_csr", lambda *a, **k: calls.append(1) or real(*a, **k))
    through = model(batch), torch.autograd.grad(model.loss(batch), list(model.parameters()))
    assert len(calls) == 5  # Pooling and readout twice, and eq. 6.
    monkeypatch.setattr("torch_geometric.typing.WITH_TORCH_SCATTER", False)
    assert_close(through, (model(batch), torch.autograd.grad(model.loss(batch), list(model.parameters()))))
    assert len(calls) == 5 and np.isfinite(through[0].detach().numpy()).all()
