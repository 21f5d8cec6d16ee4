"""transformers' "flash_attention_2" on a padded batch. The CPU runs the eager attention."""

import common
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def train():
    folder = common.stored_language_model()
    attention = "flash_attention_2" if common.ON_NPU else "eager"
    model = AutoModelForCausalLM.from_pretrained(folder, attn_implementation=attention)
    model.to(common.DEVICE).train()
    sentences = [f"{capital} is in {country}" for country, capital in common.CAPITALS.items()]
    batch = AutoTokenizer.from_pretrained(folder)(sentences, padding=True, return_tensors="pt")
    assert not batch.attention_mask.all()
    batch["labels"] = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
    batch.to(common.DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    return model, common.descend(optimizer, lambda: model(**batch).loss)


common.run(train)
