"""Writes a model as a W8A8 checkpoint for vllm-ascend, and makes the model compute alike."""

import json

import torch
from safetensors.torch import save_file
from torch import nn


def _largest_inputs(model, layers, prompts):
    largest = dict.fromkeys(layers.values(), 0.0)

    def note(layer, inputs):
        largest[layer] = max(largest[layer], inputs[0].abs().max().item())

    hooks = [layer.register_forward_pre_hook(note) for layer in largest]
    for prompt in prompts:
        model(torch.tensor([prompt]))
    for hook in hooks:
        hook.remove()
    return largest


def _rounding_inputs(scale):
    """Without a scale, each token has its own."""

    def hook(layer, inputs):
        step = inputs[0].abs().amax(-1, keepdim=True) / 127 if scale is None else scale
        return (inputs[0] / step).round().clamp(-128, 127) * step

    return hook


@torch.no_grad()
def quantize_and_store(model, folder, scheme, prompts):
    """`scheme` is W8A8, whose inputs are calibrated on the prompts, or W8A8_DYNAMIC."""
    layers = {
        name: layer
        for name, layer in model.named_modules()
        if isinstance(layer, nn.Linear) and name != "lm_head"
    }
    largest = _largest_inputs(model, layers, prompts)
    tensors = {name: tensor.bfloat16() for name, tensor in model.state_dict().items()}
    description = dict.fromkeys(tensors, "FLOAT")
    for name, layer in layers.items():
        steps = (layer.weight.abs().amax(1, keepdim=True) / 127).bfloat16()
        codes = (layer.weight / steps).round().clamp(-128, 127)
        stored = {"weight": codes.char(), "weight_scale": steps, "weight_offset": steps * 0}
        input_scale = None
        if scheme == "W8A8":
            input_scale = torch.tensor([largest[layer] / 127]).bfloat16()
            stored |= {
                "input_scale": input_scale,
                "input_offset": torch.zeros(1, dtype=torch.int8),
                "deq_scale": steps.flatten().float() * input_scale,
                "quant_bias": torch.zeros(len(steps), dtype=torch.int32),
            }
        tensors |= {f"{name}.{part}": tensor for part, tensor in stored.items()}
        description |= {f"{name}.{part}": scheme for part in stored}
        layer.weight.copy_(codes * steps)
        layer.register_forward_pre_hook(_rounding_inputs(input_scale))
    model.config.save_pretrained(folder)
    save_file(tensors, folder / "model.safetensors")
    (folder / "quant_model_description.json").write_text(json.dumps(description))
