"""LoRA with ms-swift, which patches the model's layers when it finds an npu."""

import json
from pathlib import Path

import common
from swift import SftArguments
from swift.pipelines import SwiftSft


def train(kind):
    Path("capitals.json").write_text(json.dumps(common.conversations()))
    arguments = SftArguments(
        model=common.stored_language_model(kind),
        model_type=kind,
        template="chatml",
        dataset=["capitals.json"],
        tuner_type="lora",
        lora_dropout=0.0,
        torch_dtype="bfloat16",
        dataloader_num_workers=0,
        check_model=False,
        **common.trainer_options(),
    )
    pipeline = SwiftSft(arguments)
    pipeline.main()
    return pipeline.model, [
        entry["loss"] for entry in pipeline.train_msg["log_history"] if "loss" in entry
    ]


common.run(train)
