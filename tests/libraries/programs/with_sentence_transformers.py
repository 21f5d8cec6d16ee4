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
    trainer = st.SentenceTransformerTrainer(
        model,
        st.SentenceTransformerTrainingArguments(**common.trainer_options()),
        train_dataset=Dataset.from_dict(pairs),
        loss=MultipleNegativesRankingLoss(model),
    )
    trainer.train()
    return model, common.logged_losses(trainer.state)


common.run(train)
