"""Takes vllm.LLM's arguments and the prompts from task.json, and writes what was generated."""

import json
import sys
from pathlib import Path

import vllm

if __name__ == "__main__":
    task = json.loads(Path("task.json").read_text())
    engine = vllm.LLM(**task["engine"])
    greedy = vllm.SamplingParams(
        temperature=0, max_tokens=int(sys.argv[1]), ignore_eos=True, logprobs=0
    )
    prompts = [{"prompt_token_ids": tokens} for tokens in task["prompts"]]
    answers = [request.outputs[0] for request in engine.generate(prompts, greedy, use_tqdm=False)]
    steps = [
        [
            (token, step[token].logprob)
            for token, step in zip(one.token_ids, one.logprobs, strict=True)
        ]
        for one in answers
    ]
    Path("answers.json").write_text(json.dumps(steps))
