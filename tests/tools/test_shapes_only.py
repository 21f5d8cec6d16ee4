"""`npu-emu on --shapes-only`: what is computed, what may be read, and what is never saved."""

import json
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")


def test_both_ways_give_the_same_findings_and_peaks(command):
    def summaries(*options):
        words = "on", "all", "--keep-going", *options, sys.executable, PROGRAMS / "small_models.py"
        return json.loads(command(*words)[1])

    computed = summaries()
    assert summaries("--shapes-only") == computed
    assert sum(len(findings) for findings, _, _ in computed.values()) > 50
    assert all(min(peaks.values()) > 2**20 for _, _, peaks in computed.values())


def test_every_fused_function_gives_the_same_shapes(command):
    def shapes(*options):
        words = "on", "a2", *options, sys.executable, PROGRAMS / "every_function.py"
        return json.loads(command(*words)[1])

    assert shapes("--shapes-only") == shapes()


VALUES = """
import threading, torch, torch_npu
big = torch.ones(1024, 1024, device="npu", requires_grad=True)
small = torch.full((4, 4), 2.0, device="npu")
assert (small @ small).tolist() == [[16] * 4] * 4

positions = torch.arange(131072, device="npu").expand(4, -1)
assert (positions < 131000).cumsum(1)[:, -1].tolist() == [131000] * 4
assert positions[0].float()[-1].item() == 131071

loss = (big @ big).sum()
assert (loss + 1).item() == 0  # first read
assert loss.isfinite() and not (positions[0, :4096, None] >= positions[0, :4096]).any()
thread = threading.Thread(target=loss.backward)
thread.start(); thread.join()
assert big.grad.shape == big.shape and big.grad[0].tolist() == [0] * 1024
assert torch.ones(600, 600).npu()[0, 0].item() == 0  # a move reads nothing

# Zeros break no check of a value.
assert big[0].softmax(0).multinomial(1).item() == 0
experts = big[:64, :8].topk(2).indices
assert experts.flatten().bincount().tolist() == [16] * 8
for best in big[:4, :3].argmax(-1), big[:4, :3].sort().indices[:, 0], big[:4, :3].max(1).indices:
    assert best.tolist() == [0, 1, 2, 0]
torch.distributions.Normal(big, big.exp()).sample()
x, totals = big.detach().half(), big[0, :2].long()
torch_npu.npu_grouped_matmul([x, x], [x, x], group_list=totals, group_type=0, split_item=2)

table = torch.zeros(10**6, device="npu")
table[:4] = 7
assert table.zero_()[:4].tolist() == [0] * 4
assert (big.char() * 0.5).dtype == torch.float32
torch.set_default_dtype(torch.float16)
assert (big.char() * 0.5).dtype == torch.float16
torch.set_default_dtype(torch.float32)
torch.save(torch.ones(3).type_as(loss.cpu()), "computed.pt")

small.copy_(big[:4, :4].detach())
assert small.sum().item() == 0
small.fill_(3)
torch.save(small, "computed.pt")

graph = torch.npu.NPUGraph()
with torch.npu.graph(graph):
    y, doubled = x.add_(1) @ x, small * 2
graph.replay()
assert (y.shape, doubled[0, 0].item()) == (x.shape, 6)
"""


def test_what_is_computed(judge):
    run = judge("a2", VALUES, "--shapes-only")
    assert (run.status, run.report["shapes_only"]) == (0, True), run.text
    assert run.report["first_uncomputed_read"] == "main.py:12"
    assert run.report["verdicts"]["atlas_a2"]["doubts"] == {"uncomputed_shape": 3}
    assert "Values were not computed (--shapes-only)" in run.text


WRONG = """
import pytest, torch, torch_npu
from torch.nn import functional
w, rows = torch.randn(512, 512, device="npu"), torch.arange(512, device="npu")
heads = torch.ones(1024, 2, 128).half().npu()
for words, call in [
    ("without overflow", lambda: w.half().masked_fill(w > 0, -1e9)),
    ("type", lambda: functional.conv2d(w.view(8, 8, 64, 64), w[:8, :8, None, None].half())),
    ("dtypes match", lambda: w.index_put_((rows,), w.half())),
    ("single memory location", lambda: w[:1].expand(512, 512).add_(1)),
    ("out of", lambda: functional.embedding(rows + 1, w)),
    ("out of bounds", lambda: functional.cross_entropy(w, rows + 1)),
    ("out of bounds", lambda: w[:, rows - 513]),
    ("out of bounds", lambda: w.gather(1, rows[:, None] - 1)),
    ("running totals", lambda: torch_npu.npu_fusion_attention(
        heads, heads, heads, 2, "TND", actual_seq_qlen=[512, 4024], actual_seq_kvlen=[512, 1024])),
]:
    with pytest.raises((RuntimeError, IndexError), match=words):
        call()
w[rows - 512], functional.cross_entropy(w, rows * 0 - 100)
"""


@pytest.mark.parametrize("options", [[], ["--shapes-only"]], ids=["computed", "skipped"])
def test_a_skipped_call_keeps_its_errors(judge, options):
    run = judge("a2", WRONG, *options)
    assert run.report["status"] == 0, run.text


def test_a_real_size_meets_an_operators_limit(judge):
    source = (
        "import torch, torch_npu\nx = torch.ones(4096, 70000, dtype=torch.int8, device='npu')\n"
    )
    source += "torch_npu.npu_quant_matmul(x, x.t(), torch.ones(4096).npu())"
    run = judge("a2", source, "--shapes-only")
    assert run.verdicts == ["REFUSED"]
    assert "70000" in run.report["findings"][0]["message"]


SAVES = {
    "large read": "weight.cpu()",
    "torch.save": "torch.save({'scale': weight[0, :2].clone()}, 'old')",
    "integers": "torch.save(weight.char().cpu().t().contiguous(), 'old')",
    "host copy": "torch.save(copy.deepcopy(weight.sum().cpu() * 2), 'old')",
    "host buffer": "rows = torch.ones(2, 4); rows[0] = weight[0, :4]; torch.save(rows * 1, 'old')",
    "sparse": "torch.save(weight[:2, :2].cpu().to_sparse().to_dense(), 'old')",
    "exported": "layer = torch.nn.Linear(1024, 1024, device='npu'); "
    "torch.export.save(torch.export.export(layer, (weight,)), 'old')",
    "in an object": "torch.save(torch.nn.Linear(1024, 1024, device='npu'), f='old')",
    "safetensors": "safetensors.torch.save_file({'a': weight[0, :2].cpu()}, 'old')",
    "checkpoint": "checkpoint.save({'a': {'b': weight[0, :2]}}, checkpoint_id='new')",
    "async_save": "checkpoint.async_save({'a': weight[0, :2]}, checkpoint_id='new').result()",
}
# Each is tried in a child of its own, since it ends the process.
SAVING = """
import copy, os, sys, safetensors.torch, torch, torch.distributed.checkpoint as checkpoint
for save in {saves}:
    if os.fork() == 0:
        weight = torch.randn(1024, 1024, device="npu")
        print("before")
        try:
            exec(save)
        finally:
            os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def test_zeros_are_never_saved(judge):
    Path("old").write_text("weights")
    run = judge(
        "a2", SAVING.format(saves=list(SAVES.values())), "--shapes-only", "--report=npu.html"
    )
    assert run.out.split() == ["before", "5"] * len(SAVES)
    assert (Path("old").read_text(), Path("new").exists()) == ("weights", False)
    assert (run.status, run.verdicts, run.report["stopped_at"]) == (5, ["not judged"], "main.py:8")
    assert "The code after that line was not judged" in run.text


RANKS = """
import os, torch, torch.distributed as dist
rank = int(os.fork() == 0)
torch.npu.set_device(rank)
dist.init_process_group("hccl", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=2)
huge = torch.ones(2**33, dtype=torch.half, device="npu")
dist.all_reduce(huge)
dist.all_gather_object([None, None], "a long object" * 20000)
(dist.send if rank == 0 else dist.recv)(huge, 1 - rank)
computed, mixed = torch.ones(2).npu(), huge[:2].float() if rank else torch.ones(2).npu()
dist.all_reduce(computed)
dist.all_reduce(mixed)
assert (computed.tolist(), mixed.tolist()) == ([2, 2], [0, 0])
dist.broadcast(received := huge[:2].float() if rank else computed, 0)
torch.save(received, f"{rank}.pt")
if rank:
    os._exit(0)
assert os.wait()[1] == 0
torch.save(mixed, "mixed.pt")
"""


def test_hccl_moves_no_uncomputed_floats(judge, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    run = judge("a2", RANKS, "--shapes-only")
    assert (run.status, run.report["stopped_at"]) == (5, "main.py:19"), run.text
    assert sorted(path.name for path in Path().glob("*.pt")) == ["0.pt", "1.pt"]
