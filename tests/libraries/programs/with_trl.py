"""Supervised fine-tuning with TRL."""

import common
from datasets import Dataset
from trl import SFTConfig, SFTTrainer


def train():
    trainer = SFTTrainer(
        common.stored_language_model(),
        SFTConfig(**common.trainer_options()),
        train_dataset=Dataset.from_list(common.conversations()),
    )
    trainer.train()
    return trainer.model, common.logged_losses(trainer.state)


common.run(train)
