import torch
import torch_npu

layer = torch.nn.Linear(64, 64).npu().bfloat16()
x = torch.randn(8, 64, dtype=torch.bfloat16).npu()
torch_npu.npu_swiglu(layer(x)).sum().backward()
