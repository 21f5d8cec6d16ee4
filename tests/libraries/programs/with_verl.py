"""verl's FSDP engine, without Ray or vLLM. The CPU runs plain AdamW on the same sequences."""

import functools

import common
import torch
from transformers import AutoModelForCausalLM

RATE = 3e-3


def with_engine(strategy, folder, sequences):
    from verl.trainer.config import CheckpointConfig
    from verl.utils.distributed import initialize_global_process_group
    from verl.utils.tensordict_utils import get_tensordict
    from verl.workers.config import FSDPEngineConfig, FSDPOptimizerConfig, HFModelConfig
    from verl.workers.engine.fsdp.transformer_impl import FSDPEngineWithLMHead
    from verl.workers.utils.losses import sft_loss

    def step():
        places = [torch.arange(len(tokens)) for tokens in sequences]
        columns = {
            "input_ids": sequences,
            "position_ids": places,
            "loss_mask": [row.clamp(max=1) for row in places],
        }
        batch = get_tensordict(
            {
                name: torch.nested.as_nested_tensor(rows, layout=torch.jagged)
                for name, rows in columns.items()
            },
            {
                "temperature": 1.0,
                "use_remove_padding": True,
                "use_dynamic_bsz": False,
                "micro_batch_size_per_gpu": len(sequences),
            },
        )
        return sum(engine.train_batch(batch, functools.partial(sft_loss, None))["loss"])

    initialize_global_process_group()
    engine = FSDPEngineWithLMHead(
        HFModelConfig(path=folder, use_remove_padding=True),
        FSDPEngineConfig(strategy=strategy),
        FSDPOptimizerConfig(lr=RATE, total_training_steps=common.STEPS),
        CheckpointConfig(),
    )
    engine.initialize()
    with engine.train_mode():
        return engine.module, [step() for _ in range(common.STEPS)]


def with_plain_torch(folder, sequences):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    optimizer = torch.optim.AdamW(model.parameters(), RATE)
    optimizer.register_step_pre_hook(
        lambda *_: torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0) and None
    )

    def loss():
        logits = torch.cat([model(tokens[None]).logits[0, :-1] for tokens in sequences])
        following = torch.cat([tokens[1:] for tokens in sequences])
        return torch.nn.functional.cross_entropy(logits, following)

    return model, common.descend(optimizer, loss)


def train(strategy):
    folder = common.stored_language_model()
    sequences = [torch.randint(20, 250, (length,)) for length in (6, 17, 11)]
    if common.ON_NPU:
        return with_engine(strategy, folder, sequences)
    return with_plain_torch(folder, sequences)


common.run(train)
