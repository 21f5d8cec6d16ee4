"""Runs every scenario in one launch, since starting the ranks takes longer than they all do."""

import os
from datetime import timedelta

import collectives
import decoding
import parallel_training
import torch
import torch.distributed as dist

rank = int(os.environ["LOCAL_RANK"])
torch.npu.set_device(rank)
dist.init_process_group(timeout=timedelta(minutes=2))
assert dist.is_hccl_available()
assert dist.get_backend() == "hccl"
for scenario in collectives.SCENARIOS + decoding.SCENARIOS + parallel_training.SCENARIOS:
    scenario(rank)
dist.destroy_process_group()
