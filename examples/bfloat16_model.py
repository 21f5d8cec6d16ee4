"""Ordinary Ascend code. Try: npu-emu check examples/bfloat16_model.py"""

import torch
import torch_npu

x = torch.randn(4, 64, dtype=torch.bfloat16).npu()
x = torch.nn.functional.dropout(x, p=0.1)
q, scale = torch_npu.npu_dynamic_quant(x.half())
scale.fill_(1.0)
