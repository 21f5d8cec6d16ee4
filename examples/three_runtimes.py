"""Quantize the same weights for Ascend, ONE and NNAPI, and count the codes that differ."""

import itertools

import torch

import npu_emu
from npu_emu import nnapi, onert


def main() -> None:
    torch.manual_seed(0)
    # A bfloat16 checkpoint has few distinct values, and some of them fall on ties.
    weights = (torch.randn(512, 1024) / 50).bfloat16().float()
    parameters = nnapi.SymmPerChannelQuantParams.from_weights(weights, channel_dim=0)

    codes = {
        "Ascend": npu_emu.quantize(weights, parameters.scales, axis=0),
        "NNAPI": parameters.quantize(weights),
    }
    for arch in "x86", "aarch64":
        rows = zip(weights, parameters.scales.tolist(), strict=True)
        codes[f"ONE {arch}"] = torch.stack(
            [onert.quantize(row, scale, 0, torch.int8, arch) for row, scale in rows]
        )

    print(f"Codes that differ, out of {weights.numel()}, with the same scales")
    for first, second in itertools.combinations(codes, 2):
        print(f"  {first:8} and {second:12} {(codes[first] != codes[second]).sum():5}")


if __name__ == "__main__":
    main()
