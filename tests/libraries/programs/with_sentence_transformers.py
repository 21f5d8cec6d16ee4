"""Contrastive training of a small encoder with sentence-transformers."""

import common
import sentence_transformers as st
import torch
from datasets import Dataset
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss


def train():
    model = st.SentenceTransformer(
        common.stored_language_model(), model_kwargs={"dtype": torch.float32}
    )
    pairs = {"anchor": list(common.CAPITALS), "positive": list(common.CAPITALS.values())}
    options = common.trainer_options() | {"learning_rate": 1e-4}
    trainer = st.SentenceTransformerTrainer(
        model,
        st.SentenceTransformerTrainingArguments(**options),
        train_dataset=Dataset.from_dict(pairs),
        loss=MultipleNegativesRankingLoss(model),
    )
    trainer.train()
    return model, common.logged_losses(trainer.state)


common.run(train)
