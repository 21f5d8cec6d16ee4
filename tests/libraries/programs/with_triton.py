"""Captures kernels that reach memory in unusual ways, and prints that memory after each stage."""

import json

import torch
import torch_npu  # noqa: F401
import triton
import triton.language as tl


@triton.jit
def add_one_through_table(table, own):
    lanes = tl.arange(0, 4)
    target = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.int32))
    tl.store(target + lanes, tl.load(target + lanes) + 1, mask=lanes < 2)
    tl.atomic_add(target + 1, 10)
    tl.atomic_cas(target + 2, tl.load(target + 2), tl.load(target + 2) + 100)
    tl.store(own, tl.load(own) + 1)


@triton.jit
def add_one(x):
    tl.store(x, tl.load(x) + 1)


def show():
    torch.npu.synchronize()
    print(json.dumps({name: tensor.view(torch.int32).tolist() for name, tensor in state.items()}))


first, second = torch.arange(4, dtype=torch.int32).npu(), torch.zeros(4, dtype=torch.int32).npu()
table = torch.tensor([first.data_ptr(), second.data_ptr(), second.data_ptr()]).npu()
own, bits = torch.zeros(1, dtype=torch.int32).npu(), torch.zeros(1).npu()
pinned = torch.zeros(1, dtype=torch.int32).pin_memory()
state = {"first": first, "second": second, "own": own, "bits": bits, "pinned": pinned}

add_one[(1,)](triton.reinterpret(bits, tl.int32))
graph = torch.npu.NPUGraph()
with torch.npu.graph(graph):
    add_one_through_table[(3,)](table, own)
    add_one_through_table[(1,)](table, pinned)
    add_one[(1,)](triton.reinterpret(bits, tl.int32))
show()
graph.replay()
show()
