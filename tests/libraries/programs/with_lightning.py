"""Lightning has no accelerator for an npu, so its CUDA one runs through transfer_to_npu."""

import common
import lightning
import torch
from torch import nn


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(8, 32), nn.GELU(), nn.Linear(32, 2))
        self.losses = []

    def training_step(self, batch):
        loss = nn.functional.mse_loss(self.layers(batch), batch[:, :2] - batch[:, 2:4])
        self.log("loss", loss)
        self.losses.append(loss.item())
        # Lightning moves the model back to the CPU when the training ends.
        self.trained_on = batch.device
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.02)


def train():
    model = Regression()
    batches = torch.utils.data.DataLoader(torch.randn(32, 8), 32)
    trainer = lightning.Trainer(
        devices=1, precision="bf16-mixed", max_epochs=common.STEPS, logger=False
    )
    trainer.fit(model, batches)
    return model.to(model.trained_on), model.losses


common.run(train)
