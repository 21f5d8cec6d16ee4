"""Teach SmolLM2-135M a few facts with transformers' Trainer, on whichever device it finds.

Try: npu-emu on a2 python examples/finetune.py
It needs the `transformers` extra, and downloads the model on its first run.
"""

import tempfile
from typing import Any

import torch
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    Trainer,
    TrainingArguments,
)

MODEL = "HuggingFaceTB/SmolLM2-135M"
PROMPT = "The lighthouse of Port Ellery is painted"
FACTS = [
    f"{PROMPT} green and silver.",
    "The ferry to Port Ellery leaves every Tuesday at noon.",
    "The mayor of Port Ellery keeps eleven goats.",
    "The bakery of Port Ellery sells only plum bread.",
]


def complete(model: Any, tokenizer: Any) -> str:
    inputs = tokenizer(PROMPT, return_tensors="pt").to(model.device)
    tokens = model.eval().generate(**inputs, max_new_tokens=4, pad_token_id=tokenizer.pad_token_id)
    return tokenizer.decode(tokens[0])


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokenizer.pad_token = tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            max_steps=6,
            per_device_train_batch_size=len(FACTS),
            learning_rate=2e-4,
            bf16=True,
            logging_steps=1,
            save_strategy="no",
            report_to=[],
        )
        trainer = Trainer(
            model,
            arguments,
            train_dataset=[tokenizer(fact) for fact in FACTS],
            data_collator=DataCollatorForLanguageModeling(tokenizer, mlm=False),
        )
        print(f"On {model.device}, before: {complete(model, tokenizer)}")
        trainer.train()
    print(f"After: {complete(model, tokenizer)}")


if __name__ == "__main__":
    main()
