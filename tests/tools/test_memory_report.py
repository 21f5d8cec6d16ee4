"""What the report says of each card's memory."""

MIB = 2**20

MODEL = """
import torch
class Block(torch.nn.Module):
    def forward(self, x):
        return x.repeat(2)  # doubled
model = torch.nn.ModuleDict({"layers": torch.nn.Sequential(Block(), Block())})
model.forward = lambda x: model.layers(x)
x = torch.empty(2**20 - 8, device="npu")
elsewhere = torch.empty(2**18, device="npu:1")
y = model(x)
print("went on")
"""


def test_a_full_card_is_explained(judge):
    run = judge("a2", MODEL, "--memory=20MiB", "--keep-going")
    assert (run.status, run.out) == (3, "went on\n")
    first, second = run.report["memory"]
    figures = first["products"]["atlas_a2"]
    assert (first["card"], second["card"], figures["capacity"]) == (0, 1, 20 * MIB)
    assert figures["peak"] == run.report["peak_memory"] == 28 * MIB
    assert figures["reached_at"]["location"] == "main.py:5"
    holders = [(one["location"], one["module"], one["bytes"]) for one in figures["holders"]]
    assert holders == [("main.py:5", "layers.*", 24 * MIB), ("main.py:8", None, 4 * MIB)]
    assert "The peak of 28 MiB on card 0 does not fit atlas_a2 (20 MiB)" in run.text
    assert "24 MiB main.py:5 in layers.* (Block)" in run.text

    run = judge("a2", MODEL, "--memory=20MiB")
    assert (run.status, run.out) == (1, "")
    assert "The peak of 12 MiB on card 0 leaves no room" in run.text
    assert "--keep-going" in run.text


def test_many_small_holders_leave_room_for_a_large_one_and_exec_frees_it(judge):
    source = "import os, sys, torch\n" + "torch.empty(8, device='npu')\n" * 1100
    source += "held = torch.zeros(15 * 2**20, device='npu')\n"
    source += "len(sys.argv) > 1 or os.execv(sys.executable, [*sys.orig_argv, 'again'])"
    run = judge("a2", source, "--memory=100MiB")
    (holder,) = run.report["memory"][0]["products"]["atlas_a2"]["holders"]
    assert (run.status, holder["location"]) == (0, "main.py:1102")


def test_a_card_is_explained_from_nine_tenths(judge):
    assert (
        "The peak of 28 MiB on card 0 fits atlas_a2 (30 MiB)"
        in judge("a2", MODEL, "--memory=30MiB").text
    )
    assert "The peak" not in judge("a2", MODEL, "--memory=32MiB").text


ATTENTION = """
import torch
x = torch.ones(1, 4, 1024, 16, dtype=torch.half, device="npu", requires_grad=True)
torch.nn.functional.scaled_dot_product_attention(x, x, x, dropout_p=0.1).sum().backward()
"""


def test_each_product_is_charged_for_its_own_route(judge):
    def peaks(products):
        (card,) = judge(products, ATTENTION).report["memory"]
        return {product: figures["peak"] for product, figures in card["products"].items()}

    first = peaks("a2,910")
    assert first["atlas_a2"] < 2 * MIB < 4 * 1024**2 * 13 < first["atlas_training"]
    assert peaks("910,a2") == first


SHARING = """
import os, signal, torch
def hold(mebibytes):
    return torch.empty(mebibytes * 2**20 - 512, dtype=torch.int8, device="npu").zero_()
ready, tell = os.pipe()
if (child := os.fork()) == 0:
    held = hold(60)
    os.write(tell, b"!")
    signal.pause()
os.read(ready, 1)
own = hold(10)
print(torch.npu.mem_get_info()[0] // 2**20)
try:
    hold(50)
except torch.OutOfMemoryError as error:
    print("held by other processes" in str(error))
os.kill(child, signal.SIGKILL)
os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
hold(50)
"""


def test_processes_share_a_card_until_one_ends(judge):
    run = judge("a2", SHARING, "--memory=100MiB", "--allow-empty")
    figures = run.report["memory"][0]["products"]["atlas_a2"]
    assert (run.report["status"], run.out.split()) == (0, ["30", "True"])
    assert (figures["peak"], figures["other_processes"]) == (70 * MIB, 60 * MIB)
