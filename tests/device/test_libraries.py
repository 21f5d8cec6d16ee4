"""transformers, accelerate and peft find the device by themselves, and run unchanged."""

import copy

import peft
import pytest
import torch
import transformers as hf
from accelerate import Accelerator
from accelerate.state import AcceleratorState

import npu_emu

VOCABULARY = 64
LAYERS = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
DECODER = LAYERS | {"vocab_size": VOCABULARY, "num_key_value_heads": 2, "pad_token_id": 0}


@pytest.fixture(autouse=True)
def fresh_accelerate():
    """It remembers the first mixed precision of a process."""
    yield
    AcceleratorState._reset_state(reset_partial_state=True)


def llama(**options):
    return hf.LlamaForCausalLM(hf.LlamaConfig(**DECODER, **options))


def text():
    """One row is padded."""
    tokens = torch.randint(3, VOCABULARY, (2, 8))
    mask = torch.ones_like(tokens)
    mask[0, :2] = 0
    return {"input_ids": tokens, "attention_mask": mask, "labels": tokens}


def dense():
    return llama(), text()


def mixture_of_experts():
    return hf.MixtralForCausalLM(hf.MixtralConfig(**DECODER, num_local_experts=4)), text()


def encoder():
    return hf.BertForMaskedLM(hf.BertConfig(**LAYERS, vocab_size=VOCABULARY)), text()


def vision():
    model = hf.ViTForImageClassification(hf.ViTConfig(**LAYERS, image_size=16, patch_size=4))
    return model, {"pixel_values": torch.randn(2, 3, 16, 16), "labels": torch.tensor([0, 1])}


def speech():
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    config = hf.WhisperConfig(
        **{f"{half}_{name}": sizes[name] for half in ("encoder", "decoder") for name in sizes},
        **{f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")},
        vocab_size=VOCABULARY,
        d_model=16,
        num_mel_bins=8,
        max_source_positions=10,
    )
    inputs = {"input_features": torch.randn(2, 8, 20), "labels": text()["labels"]}
    return hf.WhisperForConditionalGeneration(config), inputs


MODELS = [dense, mixture_of_experts, encoder, vision, speech]


def on_device(inputs, dtype=torch.float32):
    return {
        name: value.to("npu", dtype if value.is_floating_point() else None)
        for name, value in inputs.items()
    }


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("make", MODELS)
def test_a_model_trains_on_a2(make, dtype):
    model, inputs = make()
    expected = model.eval()(**inputs).loss.item()
    model, inputs = model.to("npu", dtype), on_device(inputs, dtype)
    tolerance = 1e-4 if dtype == torch.float32 else 2e-2
    assert model(**inputs).loss.item() == pytest.approx(expected, rel=tolerance)
    model.train()(**inputs).loss.backward()
    gradients = [weight.grad for weight in model.parameters() if weight.requires_grad]
    assert all(gradient.is_npu and gradient.isfinite().all() for gradient in gradients)


@pytest.mark.parametrize("make", MODELS)
@torch.no_grad()
def test_a_model_infers_in_float16_on_310p(make):
    model, inputs = make()
    labels = inputs.pop("labels")
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = labels
    expected = model.eval()(**inputs).logits
    npu_emu.set_product("310p")
    actual = model.half().npu()(**on_device(inputs, torch.float16)).logits
    assert actual.dtype == torch.float16
    torch.testing.assert_close(actual.cpu().float(), expected, atol=5e-3, rtol=0)


@pytest.mark.parametrize("options", [{}, {"num_beams": 3}, {"repetition_penalty": 1.3}], ids=str)
def test_a_search_finds_the_tokens_of_the_cpu(options):
    model, inputs = dense()
    del inputs["labels"]
    expected = model.eval().generate(**inputs, max_new_tokens=6, **options)
    actual = model.npu().generate(**on_device(inputs), max_new_tokens=6, **options)
    assert actual.is_npu
    assert actual.tolist() == expected.tolist()


@pytest.mark.parametrize("beams", [1, 2])
def test_sampling_follows_the_seed(beams):
    model, prompt = llama().eval().npu(), text()["input_ids"].npu()

    def sample(seed):
        hf.set_seed(seed)
        options = {"top_k": 20, "top_p": 0.9, "temperature": 0.8, "num_beams": beams}
        return model.generate(prompt, do_sample=True, max_new_tokens=6, **options).tolist()

    assert sample(1) == sample(1) != sample(2)


@pytest.mark.parametrize("precision", [{}, {"bf16": True}, {"fp16": True}], ids=str)
def test_trainer_resumes_exactly(precision, tmp_path):
    """Dropout makes it depend on the device's random state, which checkpointing also replays."""

    def trained(**options):
        arguments = hf.TrainingArguments(
            tmp_path,
            max_steps=16,
            save_steps=8,
            logging_steps=1,
            learning_rate=0.01,
            per_device_train_batch_size=2,
            gradient_checkpointing=True,
            report_to=[],
            disable_tqdm=True,
            **precision,
        )
        rows = [{"input_ids": torch.arange(16), "labels": torch.arange(16)}] * 8
        model = llama(attention_dropout=0.2, use_cache=False)
        trainer = hf.Trainer(model, arguments, train_dataset=rows)
        trainer.train(**options)
        return trainer

    whole = trained()
    resumed = trained(resume_from_checkpoint=str(tmp_path / "checkpoint-8"))
    losses = [entry["loss"] for entry in whole.state.log_history if "loss" in entry]
    assert losses[-1] < losses[0] - 0.5
    assert whole.model.device.type == "npu"
    assert whole.accelerator.mixed_precision == next(iter(precision), "no")
    assert all(map(torch.equal, whole.model.parameters(), resumed.model.parameters()))
    saved = hf.AutoModelForCausalLM.from_pretrained(tmp_path / "checkpoint-16", device_map="npu")
    assert all(map(torch.equal, whole.model.parameters(), saved.parameters()))


@pytest.mark.parametrize(("name", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.float16)])
def test_accelerate_with_mixed_precision(name, dtype):
    accelerator = Accelerator(mixed_precision=name)
    model, seen = llama(), set()
    model.lm_head.register_forward_hook(lambda _, __, y: seen.add((y.device.type, y.dtype)))
    rows = [{"input_ids": torch.arange(16), "labels": torch.arange(16)}] * 24  # float16 skips steps
    model, optimizer, loader = accelerator.prepare(
        model, torch.optim.AdamW(model.parameters(), 0.01), torch.utils.data.DataLoader(rows, 2)
    )
    losses = []
    for batch in loader:
        loss = model(**batch).loss
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    assert losses[-1] < losses[0] - 0.5
    assert seen == {("npu", dtype)}
    assert (accelerator.scaler is not None) == (name == "fp16")


def test_a_lora_is_saved_loaded_and_merged(tmp_path):
    base, inputs = llama().eval().npu(), on_device(text())
    config = peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
    model = peft.get_peft_model(copy.deepcopy(base), config)
    optimizer = torch.optim.AdamW(model.parameters(), 0.05)
    for _ in range(3):
        optimizer.zero_grad()
        model(**inputs).loss.backward()
        optimizer.step()
    expected = model(**inputs)
    assert expected.loss < base(**inputs).loss

    model.save_pretrained(tmp_path)
    loaded = peft.PeftModel.from_pretrained(base, tmp_path)
    assert torch.equal(loaded(**inputs).logits, expected.logits)
    torch.testing.assert_close(loaded.merge_and_unload()(**inputs).logits, expected.logits)
