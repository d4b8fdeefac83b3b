import copy
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from forests import FOOD, GRU, sample_batch, sample_graphs, sample_store, small_model
from plain import plain_logits
from torch.testing import assert_close
from torch_geometric.data import Batch
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

from aspectgraph.errors import InputError
from aspectgraph.graphs import Parse, SyntaxGraphBuilder
from aspectgraph.models import ASGCN, CDT, RGAT, SAGCN, PairClassifier, RepWalk
from aspectgraph.models.execution import compiled_layers
from aspectgraph.models.registry import ARCHITECTURES, with_defaults

ABLATIONS = ["use_words", "use_tags", "use_relations", "use_graph", "use_gru"]
VARIANTS = [
    (RepWalk, {}),
    (RepWalk, {"markers": True, "gru_layers": 2}),
    *((RepWalk, {switch: False}) for switch in ABLATIONS),
    (SAGCN, {}),
    (SAGCN, {"selection": "head-dependent", "k": 2, "blocks": 1, "hidden_size": 128}),
    (SAGCN, {"tree_layers": 0}),
    (SAGCN, {"tree_layers": 2, "blocks": 0}),
    (PairClassifier, {}),
    (RepWalk, {"read_aspect": True, "encoder": "lstm", "markers": True}),
    (RepWalk, {"position_size": 2, "highway_layers": 1, "xavier": True}),
    (SAGCN, {"term_apart": True}),
    (ASGCN, {}),
    (CDT, {}),
    (RGAT, {}),
]
each_architecture = pytest.mark.parametrize("kind", ARCHITECTURES.values())


@pytest.mark.parametrize(("kind", "settings"), VARIANTS)
def test_each_variant_is_its_plain_form_with_its_gradients(kind, settings):
    vocabulary, store = sample_store()
    model, batch = small_model(kind, vocabulary, **settings).double().eval(), store.batch(np.arange(5))
    ours, plain, upstream = model(batch), plain_logits(model, batch), torch.randn(5, 3).double()
    assert_close(ours, plain)
    assert_close(model(Batch.from_data_list(batch.to_data_list())), plain)
    found, expected = (torch.autograd.grad(out, list(model.parameters()), upstream) for out in (ours, plain))
    assert_close(found, expected)
    assert all(gradient.any() for gradient in found)


@each_architecture
def test_on_a_transformer_each_ignores_its_company_and_trains_every_weight(kind, tiny_bert):
    vocabulary, graphs = sample_graphs()
    model, batch = small_model(kind, vocabulary, encoder=tiny_bert).double().eval(), Batch.from_data_list(graphs)
    assert_close(model(batch), torch.cat([model(graph) for graph in graphs]))
    model.loss(batch).backward()
    assert all(
        p.grad.isfinite().all() and p.grad.any() for name, p in model.named_parameters() if "key.bias" not in name
    )


@each_architecture
def test_each_learns_under_autocast_with_the_settings_that_it_declares(kind):
    vocabulary, batch = sample_batch()
    assert with_defaults(kind, "paper", {"epochs": 2})["epochs"] == 2
    no_dropout = {name: 0 for name in ("dropout", "embedding_dropout") if hasattr(kind.config_class, name)}
    model = small_model(kind, vocabulary, **no_dropout)
    optimizer, losses = torch.optim.Adam(model.parameters(), 0.03), []
    for _ in range(25):
        optimizer.zero_grad()
        with torch.autocast("cpu"):
            losses.append(model.loss(batch))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.7 * losses[0]


@each_architecture
@pytest.mark.parametrize("on_bert", [False, True])
def test_a_pickle_or_a_copy_predicts_the_same(kind, on_bert, tiny_bert):
    vocabulary, batch = sample_batch()
    model = small_model(kind, vocabulary, **({"encoder": tiny_bert} if on_bert else {})).eval()
    model.loss(batch).backward()
    model.encoder.use_int8()
    with torch.no_grad():
        for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
            assert torch.equal(other(batch), model(batch))


@pytest.mark.slow
def test_a_pickle_opens_in_a_new_process(tiny_bert, tmp_path):
    vocabulary, store = sample_store()
    models, batch = [RepWalk(vocabulary, encoder=tiny_bert), small_model(ASGCN, vocabulary)], store.batch(np.arange(5))
    torch.save([(model.eval(), batch, model(batch).detach()) for model in models], tmp_path / "all.pt")
    code = "import torch; assert all(m(b).allclose(y) for m, b, y in torch.load('all.pt', weights_only=False))"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "on_bert"), [*((kind, False) for kind in ARCHITECTURES.values()), (RepWalk, True)])
def test_torch_compile_gives_the_same_logits(kind, on_bert, tiny_bert):
    vocabulary, store = sample_store()
    model = small_model(kind, vocabulary, **({"encoder": tiny_bert} if on_bert else {})).eval()
    torch.compiler.reset()
    compiled = torch.compile(model, backend="aot_eager")
    for batch in (store.batch(np.arange(5)), Batch.from_data_list(store.batch(np.arange(1, 4)).to_data_list())):
        assert_close(compiled(batch), model(batch))


def test_the_opinion_loss_is_a_mean_over_the_other_words_of_graphs_that_have_one():
    vocabulary, batch = sample_batch()
    model = RepWalk(vocabulary, **GRU, opinion_weight=1.5).double().eval()
    without, alpha = model.loss(batch), model.trace(batch).weights
    batch.opinion_mask = torch.zeros_like(batch.stop_mask)
    assert_close(model.loss(batch), without)
    batch.opinion_mask[3] = True
    others = [0, *range(2, 11)]
    entropy = torch.nn.functional.binary_cross_entropy(alpha[others], batch.opinion_mask[others].double())
    assert_close(model.loss(batch), without + 1.5 * entropy)


@pytest.mark.parametrize("max_depth", [None, 4])
def test_the_walk_alone_gives_the_models_trace(max_depth):
    vocabulary, batch = sample_batch()
    model, is_word = RepWalk(vocabulary, **GRU, read_aspect=True).eval(), ~batch.stop_mask
    inner = is_word[batch.edge_index[1]]
    source, target = (is_word.cumsum(0) - 1)[batch.edge_index[:, inner]]
    heads = torch.full((int(is_word.sum()),), -1).index_copy(0, target, source)
    relations = torch.zeros_like(heads).index_copy(0, target, batch.edge_type[inner])
    x, in_aspect = model.node_features(batch)[is_word], batch.aspect_mask[is_word]
    assert_close(model.walk(x, heads, relations, in_aspect, batch.ptr // 2, max_depth)[:2], model.trace(batch)[:2])


def test_the_paper_preset_starts_as_the_authors_do(vectors):
    vocabulary, batch = sample_batch()
    vocabulary.words.extend(["novel"])
    settings = with_defaults(RepWalk, "paper", {"vectors": vectors, "gru_size": 64})
    assert (settings["epochs"], settings["patience"]) == (100, 100)
    model = RepWalk(vocabulary, **{key: value for key, value in settings.items() if hasattr(RepWalk.config_class, key)})
    plain = RepWalk(vocabulary, vectors=vectors).encoder.words.weight
    table, known = model.encoder.words.weight, plain.any(dim=1)
    assert torch.equal(table[known], plain[known])
    assert 0.2 < table[~known].abs().max() <= 0.25
    assert model.conv.dropout.p == 0.5
    assert not model.encoder.tags.weight[0].any()
    assert model.encoder.gru.layers[0].weight_hh_l0.abs().max().item() == pytest.approx((6 / 256) ** 0.5, rel=0.01)


@pytest.mark.parametrize(("settings", "message"), [({"k": 0}, "`k=` is 0"), ({"size": 1}, "no setting 'size'")])
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        SAGCN(sample_graphs()[0], **GRU, **settings)


@pytest.mark.parametrize("offset", [0, 2])
def test_repwalk_is_eqs_2_to_7(offset):
    vocabulary, graphs = sample_graphs()
    model = RepWalk(vocabulary, **GRU, beta=0.3, beta_offset=offset).double().eval()
    logits, totals = [], []
    for graph in graphs:
        n = graph.num_nodes // 2
        g = torch.cat([model.encoder.words(graph.word[:n]), model.encoder.tags(graph.tag[:n])], dim=1)
        q = model.encoder.gru.layers[0](g)[0]
        reach = model.conv(torch.cat([q, torch.zeros_like(q)]), graph.edge_index, graph.edge_type)
        alpha = reach[n:] * ~graph.aspect_mask[:n]
        logits.append(model.classifier(alpha @ q))
        totals.append(alpha.sum() + offset)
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


def test_rgat_labels_each_word_by_its_path_to_the_aspect():
    heads, relations = [1, -1, 1, 2, 3, 4, 5, 6, 2], ["amod", "root", "x", "conj", "y", "y", "y", "y", "punct"]
    build = SyntaxGraphBuilder()
    graph = build(Parse(list("abcdefghi"), heads, relations), (2, 5))
    model = small_model(RGAT, build.vocabulary)
    amod, conj = (6 + build.vocabulary.relations[name] // 2 for name in ("amod", "conj"))
    assert model.transform(model.read(graph)).tolist() == [amod, 0, 0, conj, 2, 3, 4, 5, 0]


def test_graphs_with_other_ids_are_refused_but_older_ones_are_not():
    vocabulary, graphs = sample_graphs()
    model = RepWalk(vocabulary, **GRU)
    assert graphs[0].vocabulary_stamp != vocabulary.stamp
    assert model(graphs[0]).shape == (1, 3)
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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("kind", [RepWalk, SAGCN])
def test_compiled_layers_give_the_same_and_share_their_code_across_sizes(kind):
    vocabulary, graphs = sample_graphs()
    model, compilations = kind(vocabulary, **GRU).eval(), []
    batches = [Batch.from_data_list(part) for part in (graphs, graphs[:2], graphs[1:])]
    plain = [(model(batch), torch.autograd.grad(model.loss(batch), list(model.parameters()))) for batch in batches]
    torch.compiler.reset()
    with compiled_layers(model, backend=lambda graph, _: compilations.append(1) or graph.forward):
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
    assert len(calls) == 5
    assert np.isfinite(through[0].detach().numpy()).all()


def test_a_constructor_lists_its_settings_and_refuses_one_that_does_not_apply():
    assert inspect.signature(RepWalk).parameters["relation_size"].default == 50
    for idle in ({"freeze_layers": 3}, {"in_channels": 7}):
        with pytest.raises(InputError, match="no effect with the encoder gru"):
            RepWalk(sample_graphs()[0], vectors=None, **idle)
