"""Run by `benchmarks.engine` in vLLM's environment: MODEL DTYPE NEW_TOKENS FILE. It replaces the prompts in FILE."""

import json
import sys
import time
from pathlib import Path

from vllm import LLM, SamplingParams

if __name__ == "__main__":
    model, dtype, new_tokens, file = sys.argv[1:]
    prompts = [{"prompt_token_ids": ids} for ids in json.loads(Path(file).read_text())]
    engine = LLM(model, dtype=dtype, max_model_len=2048, block_size=32, enforce_eager=True, enable_prefix_caching=True)
    engine.generate("Hello", SamplingParams(max_tokens=4))
    started = time.monotonic()
    outputs = engine.generate(prompts, SamplingParams(temperature=0, max_tokens=int(new_tokens), ignore_eos=True))
    seconds = time.monotonic() - started
    Path(file).write_text(json.dumps([seconds, [output.outputs[0].text.strip() for output in outputs]]))
