"""One of timm's families of models, fed by its prefetching loader."""

import common
import timm
import torch
from timm.data.loader import PrefetchLoader
from timm.optim import create_optimizer_v2


def train(name):
    model = timm.create_model(name, num_classes=4).to(common.DEVICE)
    pixels = torch.randint(256, (4, 3, 160, 160), dtype=torch.uint8)
    ((images, labels),) = PrefetchLoader([(pixels, torch.arange(4))], device=common.DEVICE)

    def loss():
        with torch.autocast(common.DEVICE.type, torch.float16, enabled=common.ON_NPU):
            return torch.nn.functional.cross_entropy(model(images), labels)

    return model, common.descend(create_optimizer_v2(model, "sgd", lr=0.01), loss)


common.run(train)
