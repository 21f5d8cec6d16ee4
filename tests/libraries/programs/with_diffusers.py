"""A UNet with cross attention learns to predict noise, with diffusers' attention for the npu."""

import common
import diffusers
import torch


def train():
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(32, 32),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=16,
        attention_head_dim=2,
    ).to(common.DEVICE)
    if common.ON_NPU:
        unet.enable_npu_flash_attention()
    latents, noise = torch.randn(2, 2, 4, 8, 8).to(common.DEVICE)
    prompts = torch.randn(2, 5, 16).to(common.DEVICE)
    times = torch.tensor([300, 900], device=common.DEVICE)
    noisy = diffusers.DDPMScheduler().add_noise(latents, noise, times)

    def loss():
        with torch.autocast(common.DEVICE.type, torch.float16, enabled=common.ON_NPU):
            predicted = unet(noisy, times, prompts).sample
        return torch.nn.functional.mse_loss(predicted.float(), noise)

    return unet, common.descend(torch.optim.SGD(unet.parameters(), 0.03), loss)


common.run(train)
