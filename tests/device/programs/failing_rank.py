"""Rank 1 fails in the way that the argument names, while rank 0 waits for it."""

import os
import sys

import torch
import torch.distributed as dist

dist.init_process_group("hccl")
rank = dist.get_rank()
torch.npu.set_device(rank)
dist.barrier()
if rank == 1 and sys.argv[1] == "dies":
    os._exit(7)
dist.all_reduce(torch.ones(1, dtype=torch.float64 if rank == 1 else torch.float32).npu())
print("finished")
