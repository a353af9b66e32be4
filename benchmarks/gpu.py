"""The packed engine on a GPU: `python -m benchmarks.gpu [--profile]`.

The network has the default model's shape and random weights, so nothing is downloaded. Each claim has the shared
prefix, own tokens and new tokens of `benchmarks.engine`, and is sampled at the papers' temperature.
"""

import cProfile
import random
import sys
import time
from statistics import median

import torch
from transformers import AutoModelForCausalLM, GraniteConfig

from fairsay.core.vocabulary import Request
from fairsay.models.chat import Encoded
from fairsay.models.engine import cache, packed
from fairsay.models.engine.generation import Generation

CLAIMS, PREFIX_TOKENS, OWN_TOKENS, NEW_TOKENS = 1024, 328, 26, 48
SHAPE = {"vocab_size": 49159, "hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 40}
SHAPE |= {"num_attention_heads": 32, "num_key_value_heads": 8}


def claims_a_second(network, count):
    draw = random.Random(0)
    prefix, generations = draw.choices(range(40_000), k=PREFIX_TOKENS), []
    for number in range(count):
        request = Request("m", [{"role": "user", "content": str(number)}], temperature=0.1, max_tokens=NEW_TOKENS)
        prompt = Encoded(request, "", prefix + draw.choices(range(40_000), k=OWN_TOKENS), NEW_TOKENS)
        generations.append(Generation(prompt, set(), lambda token: token % 50 == 0))
    started = time.monotonic()
    with torch.inference_mode():
        done = list(packed.generate(network, [generations], cache.batch_size_that_fits(network)))
    return len(done) / (time.monotonic() - started)


if __name__ == "__main__":
    with torch.device("cuda"):
        network = AutoModelForCausalLM.from_config(GraniteConfig(**SHAPE), dtype=torch.bfloat16).eval()
    claims_a_second(network, 256)
    rates = [claims_a_second(network, CLAIMS) for _ in range(3)]
    print(f"{torch.cuda.get_device_name()}: {median(rates):.0f} claims a second ({min(rates):.0f} to {max(rates):.0f})")
    if "--profile" in sys.argv:
        cProfile.run("claims_a_second(network, CLAIMS)", sort="tottime")
