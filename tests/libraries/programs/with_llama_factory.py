"""LoRA with LLaMA-Factory. On the npu it swaps in its fused kernels."""

import json
from pathlib import Path

import common
from llamafactory.train.tuner import run_exp
from transformers import TrainerCallback


class Witness(TrainerCallback):
    def on_train_end(self, args, state, control, model, **others):
        self.outcome = model, common.logged_losses(state)


def train(kind):
    questions = [[turn["content"] for turn in row["messages"]] for row in common.conversations()]
    rows = [{"instruction": asked, "input": "", "output": told} for asked, told in questions]
    Path("capitals.json").write_text(json.dumps(rows))
    Path("dataset_info.json").write_text(json.dumps({"capitals": {"file_name": "capitals.json"}}))
    options = {
        "model_name_or_path": common.stored_language_model(kind),
        "stage": "sft",
        "do_train": True,
        "finetuning_type": "lora",
        "lora_target": "all",
        "dataset_dir": ".",
        "dataset": "capitals",
        "template": "chatml",
        "bf16": True,
        "flash_attn": "fa2" if common.ON_NPU else "sdpa",
        "use_v1_kernels": common.ON_NPU,
    }
    witness = Witness()
    run_exp(options | common.trainer_options(), [witness])
    return witness.outcome


common.run(train)
