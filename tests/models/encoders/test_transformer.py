import copy
import shutil
from functools import partial
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close
from torch_geometric.data import Batch

import aspectgraph
from aspectgraph.errors import InputError, ResourceError
from aspectgraph.graphs import Parse, SyntaxGraphBuilder, Vocabulary
from aspectgraph.models import SAGCN, RepWalk
from aspectgraph.models.encoders.transformer import attend

LIMIT = 40
FAMILIES = {
    "google-bert/bert-base-uncased": {},
    "FacebookAI/roberta-base": {"max_position_embeddings": LIMIT + 2},
    "distilbert/distilbert-base-uncased": {"hidden_dim": 32},
    "answerdotai/ModernBERT-base": {"layer_types": ["full_attention", "sliding_attention"]},
}


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.slow) for name in FAMILIES])
def folder(request, tmp_path_factory):
    """The family's real tokenizer, with a tiny random model."""
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    try:
        config, tokenizer = AutoConfig.from_pretrained(request.param), AutoTokenizer.from_pretrained(request.param)
    except OSError:
        pytest.skip(f"{request.param} can't be downloaded")
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config.update(sizes | {"max_position_embeddings": LIMIT} | FAMILIES[request.param])
    path = tmp_path_factory.mktemp("encoder")
    AutoModel.from_config(config).save_pretrained(path)
    tokenizer.save_pretrained(path)
    return path


def graph_of(words, aspect):
    parse = Parse(words, range(-1, len(words) - 1), ["dep"] * len(words))
    return SyntaxGraphBuilder(Vocabulary())(parse, (parse.starts[aspect], parse.ends[aspect]), "neutral")


def pieces_of(model, graph):
    return model.encoder.pairs(model.read(graph))


def test_a_word_is_the_mean_of_its_pieces_in_the_stock_model(folder):
    from transformers import AutoModel, AutoTokenizer

    words = ["The", "gnocchi", "was", "unforgettably", "good"]
    model, graph = SAGCN(Vocabulary(), encoder=folder).eval(), graph_of(words, 1)
    inputs = AutoTokenizer.from_pretrained(folder)(graph.text, "gnocchi", return_tensors="pt")
    hidden = AutoModel.from_pretrained(folder)(**inputs).last_hidden_state[0]
    owners = [word if part == 0 else None for word, part in zip(inputs.word_ids(), inputs.sequence_ids(), strict=True)]
    means = torch.stack([hidden[[owner == word for owner in owners]].mean(0) for word in range(5)])
    company = Batch.from_data_list([graph, graph_of(["long"] * 20, 0)])
    assert_close(model.node_features(company)[:5], means, atol=1e-4, rtol=1e-4)
    term = range(*pieces_of(model, graph).terms[0])
    assert list(term) == [i for i, part in enumerate(inputs.sequence_ids()) if part == 1]


def test_gradients_are_the_padded_stock_models(folder):
    from transformers import AutoModel

    model = SAGCN(Vocabulary(), encoder=folder).double().eval()
    stock = copy.deepcopy(model)
    stock.encoder.transformer, stock.encoder.unpadded = AutoModel.from_pretrained(folder).double(), False
    batch = Batch.from_data_list([graph_of(["good", "tea"], 1), graph_of(["long"] * 20, 0), graph_of(["a"] * 6, 3)])
    for side in (model, stock):
        side.loss(batch).backward()
    theirs = dict(stock.named_parameters())
    for name, parameter in model.named_parameters():
        assert_close(parameter.grad, theirs[name].grad, msg=name)


def test_frozen_layers_get_no_gradient(folder):
    model = SAGCN(Vocabulary(), encoder=folder, freeze_layers=1)
    model.loss(graph_of(["good", "tea"], 1)).backward()
    learned = [name for name, p in model.encoder.named_parameters() if p.grad is not None]
    assert any(".1." in name for name in learned)
    assert not [name for name in learned if ".0." in name or "embeddings" in name]
    with pytest.raises(InputError, match="2 at most"):
        SAGCN(Vocabulary(), encoder=folder, freeze_layers=3)


def test_special_tokens_in_a_text_stay_text(folder):
    model = SAGCN(Vocabulary(), encoder=folder)
    pairs, graph = model.encoder.pairs, graph_of(["a", "[SEP]", "</s>", "[CLS]", "<s>", "fries"], 5)
    pieces, template = pieces_of(model, graph), pairs._before + pairs._between + pairs._after
    assert [i for i in pieces.ids[pieces.mask].tolist() if i in template] == template


def test_a_word_without_pieces_and_a_long_text_train(folder):
    model = SAGCN(Vocabulary(), encoder=folder)
    long = graph_of(["filler"] * 100 + ["cold", "soup"] + ["filler"] * 100, 101)
    batch = Batch.from_data_list([graph_of(["nice", "\u200b", "tea"], 1), long])
    assert model.trace(batch).windowed.tolist() == [False, True]
    model.loss(batch).backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())
    pieces = pieces_of(model, long)
    assert pieces.ids.shape == (1, LIMIT)
    assert model.encoder.pairs.tokenizer.decode(pieces.ids[0, slice(*pieces.words[100])]).strip() == "cold"


def test_attention_with_our_dropout_is_torchs():
    q, k, v = torch.randn(3, 2, 2, 5, 4)
    mask = (torch.arange(5) < torch.tensor([[5], [2]]))[:, None, None]
    assert_close(attend(q, k, v, mask, 0.5, 1e-9), attend(q, k, v, mask, 0.5))


def test_int8_is_close_but_not_the_same(tiny_bert):
    model, graph = SAGCN(Vocabulary(), encoder=tiny_bert).eval(), graph_of(["the", "food", "is", "good"], 1)
    with torch.no_grad():
        exact = model.node_features(graph)
        model.encoder.use_int8()
        assert 0 < (model.node_features(graph) - exact).abs().max() < 0.05


def test_in_int8_each_family_is_close_and_a_graph_does_not_depend_on_its_neighbours(folder):
    words = ["The", "gnocchi", "was", "unforgettably", "good", "but", "cold"] * 2
    model, graphs = SAGCN(Vocabulary(), encoder=folder).eval(), [graph_of(words[:n], 1) for n in (9, 3, 14, 3, 5)]
    with torch.no_grad():
        exact = model.node_features(batch := Batch.from_data_list(graphs))
        model.encoder.use_int8()
        together, alone = model.node_features(batch), torch.cat([model.node_features(graph) for graph in graphs])
    assert 0 < (together - exact).abs().max() < 0.05
    assert torch.equal(together, alone)


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_in_int8_graphs_of_one_length_do_not_depend_on_each_other(folder, threads, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    words = ["the", "food", "was", "very", "good", "but", "cold"] * 4
    graphs = [graph_of(words[first : first + length], 1) for length in range(2, 20) for first in range(3)]
    model = SAGCN(Vocabulary(), encoder=folder).eval()
    model.encoder.use_int8()
    with torch.no_grad():
        alone = torch.cat([model.node_features(graph) for graph in graphs])
        assert torch.equal(model.node_features(Batch.from_data_list(graphs)), alone)


def test_a_missing_encoder_says_so(offline):
    with pytest.raises(ResourceError, match="ASPECTGRAPH_OFFLINE"):
        SAGCN(Vocabulary(), encoder="nobody/nothing")


@pytest.mark.parametrize(
    ("lost", "message"), [("tokenizer", "no tokenizer of its own"), ("weights", "lacks .* of its weights")]
)
def test_an_incomplete_folder_is_refused(tiny_bert, tmp_path, lost, message):
    folder = Path(shutil.copytree(tiny_bert, tmp_path / "encoder"))
    if lost == "tokenizer":
        for path in [*folder.glob("tokenizer*"), *folder.glob("vocab*")]:
            path.unlink()
    else:
        weights = load_file(folder / "model.safetensors")
        save_file({f"other.{name}": value.clone() for name, value in weights.items()}, folder / "model.safetensors")
    with pytest.raises(ResourceError, match=message):
        RepWalk(Vocabulary(), encoder=str(folder))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["deberta-v2", "xlnet"])
def test_deberta_and_xlnet_train_and_are_saved(family, labelled, labelled_rows, tmp_path):
    import transformers

    words = sorted({word for text, _, _ in labelled_rows for word in text.replace(".", "").split()})
    if family == "xlnet":
        special, kind = ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>"], transformers.XLNetTokenizer
        sizes = {"d_model": 16, "n_layer": 1, "n_head": 2, "d_inner": 32}
    else:
        special, kind = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"], transformers.DebertaV2Tokenizer
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
        sizes |= {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_biased_input": False}
    tokenizer = kind(vocab=[(piece, -1.0) for piece in [*special, ".", "▁", *(f"▁{word}" for word in words)]])
    tokenizer.save_pretrained(folder := tmp_path / "encoder")
    config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)

    model = aspectgraph.train(labelled, "sagcn", tmp_path / "m", encoder=str(folder), epochs=1)
    text, aspects = "The wine list is great but the staff is awful.", ["wine list", None]
    ours, loaded = (one.predict(text, aspects) for one in (model, aspectgraph.load(tmp_path / "m")))
    assert [p.confidence for p in loaded] == pytest.approx([p.confidence for p in ours], abs=1e-5)
    pieces = model.module.encoder.pairs(model.module.read(SyntaxGraphBuilder(model.vocabulary)(text, (4, 13))))
    spelt = tokenizer.convert_ids_to_tokens(pieces.ids[0].tolist())
    assert spelt[slice(*pieces.terms[0])] == spelt[pieces.words[1, 0] : pieces.words[2, 1]] == ["▁wine", "▁list"]
    assert spelt[pieces.summaries[0]] == tokenizer.cls_token
