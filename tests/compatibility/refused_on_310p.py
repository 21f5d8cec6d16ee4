"""The program of each release's stored baseline."""

import torch
import torch_npu

x = torch.ones(2, 16).npu()
x.bfloat16() @ x.bfloat16().T
x.double()
torch_npu.npu_dynamic_quant(x.half())
