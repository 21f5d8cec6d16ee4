"""Where two features meet, results and gradients are those of eager mode from the same seed."""

from itertools import combinations

import pytest
import torch
import torch_npu
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import npu_emu
from helpers import assert_all_same

pytestmark = pytest.mark.usefixtures("fresh_compiler")

BATCH, TOKENS, HEADS, WIDTH = 2, 5, 2, 16


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.project, self.norm = nn.Linear(WIDTH, 3 * WIDTH), nn.LayerNorm(WIDTH)

    def heads(self, x):
        return self.project(x).view(BATCH, TOKENS, 3, HEADS, -1).permute(2, 0, 3, 1, 4).unbind()


class Torchs(Block):
    def forward(self, x):
        heads = self.heads(functional.dropout(self.norm(x), 0.3))
        attended = functional.scaled_dot_product_attention(*heads, dropout_p=0.3, is_causal=True)
        return functional.dropout(attended * torch.rand_like(attended), 0.3, inplace=True)


class Ours(Block):
    def forward(self, x):
        rounded = npu_emu.nn.FakeQuantize()(npu_emu.dropout(x, 0.3))
        heads = self.heads(torch_npu.npu_rms_norm(rounded, self.norm.weight)[0])
        attended = torch_npu.npu_fusion_attention(*heads, HEADS, "BNSD", keep_prob=0.7)[0]
        gated = torch_npu.npu_swiglu(attended) * 2
        npu_emu.fill_(gated[:, :, 1], 0.5)
        return gated


class Calling(nn.Module):
    def __init__(self, call, inner):
        super().__init__()
        self.call, self.inner = call, inner

    def forward(self, x):
        return self.call(self.inner, x)


def autocast(model, x):
    with torch.autocast("npu"):
        return model(x)


def checkpointed(**options):
    return lambda model, x: Calling(lambda inner, x: checkpoint(inner, x, **options), model)


# Each takes a model and a sample, and returns a model. The later one of a pair is the outer one.
CHANGE_NUMBERS = {
    "float16": lambda model, x: Calling(lambda inner, x: inner(x.half()), model.half()),
    "bfloat16": lambda model, x: Calling(lambda inner, x: inner(x.bfloat16()), model.bfloat16()),
    "autocast": lambda model, x: Calling(autocast, model),
}
CHANGE_NOTHING = {
    "checkpoint": checkpointed(use_reentrant=False),
    "reentrant": checkpointed(use_reentrant=True),
    "export": lambda model, x: torch.export.export(model, (x,)).module(),
    "compile": lambda model, x: torch.compile(model, fullgraph=True),
    "aot_eager": lambda model, x: torch.compile(model, backend="aot_eager"),
}
FEATURES = CHANGE_NUMBERS | CHANGE_NOTHING
# On no device does torch compile twice, or export the gradient of a reentrant checkpoint.
NOT_IN_TORCH = {("compile", "aot_eager"), ("reentrant", "export")}
PAIRS = [pair for pair in combinations(FEATURES, 2) if pair[1] in CHANGE_NOTHING]
PAIRS = [pair for pair in PAIRS if pair not in NOT_IN_TORCH]
PAIRS += [("checkpoint", "autocast"), ("reentrant", "autocast"), ("compile", "checkpoint")]
PAIRS += [("compile", "reentrant"), ("compile", "autocast"), ("export", "checkpoint")]


def replayed(step):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        results = step()
    return lambda: graph.replay() or results


def two_steps(kind, features):
    """The second step shows whether the first left the generators where eager mode does."""
    torch.manual_seed(0)
    model, x = kind().npu(), torch.randn(BATCH, TOKENS, WIDTH).npu().requires_grad_()
    for feature in features:
        model = FEATURES[feature](model, x) if feature in FEATURES else model

    def step():
        leaves, y = [x, *model.parameters()], model(x)
        for leaf in leaves:
            leaf.grad = None
        y.float().square().sum().backward()
        return [y, *(leaf.grad for leaf in leaves if leaf.grad is not None)]

    # A graph holds a whole step, so it is always the outer one of a pair.
    run = replayed(step) if "graph" in features else step
    torch.manual_seed(1)
    return [tensor.detach().cpu() for _ in range(2) for tensor in run()]


@pytest.mark.parametrize("pair", PAIRS + [(feature, "graph") for feature in FEATURES], ids="-".join)
@pytest.mark.parametrize("kind", [Torchs, Ours])
@pytest.mark.usefixtures("traced_attention_dropout")
def test_pair(kind, pair):
    expected = two_steps(kind, [feature for feature in pair if feature in CHANGE_NUMBERS])
    assert_all_same(two_steps(kind, pair), expected)
