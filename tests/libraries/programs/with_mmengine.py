"""mmengine's Runner, with mixed precision on the npu."""

import common
import torch
from mmengine.model import BaseModel
from mmengine.runner import Runner
from torch import nn


class Classifier(BaseModel):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 36, 4)
        )
        self.losses = []

    def forward(self, images, labels, mode):
        loss = nn.functional.cross_entropy(self.layers(images), labels)
        self.losses.append(loss.item())
        return {"loss": loss}


def train():
    model = Classifier()
    samples = torch.utils.data.TensorDataset(torch.randn(8, 3, 8, 8), torch.arange(8) % 4)
    wrapper = {"type": "AmpOptimWrapper", "loss_scale": 128.0} if common.ON_NPU else {}
    Runner(
        model,
        work_dir="runs",
        train_dataloader=torch.utils.data.DataLoader(samples, len(samples)),
        optim_wrapper=wrapper | {"optimizer": {"type": "SGD", "lr": 0.02}},
        train_cfg={"by_epoch": True, "max_epochs": common.STEPS},
    ).train()
    return model, model.losses


common.run(train)
