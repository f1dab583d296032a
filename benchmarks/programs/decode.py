"""Greedy decoding by a hybridized transformer with a key-value cache."""

import numpy as onp
from _common import count
from _decoder import WORDS, generate, hybridized

net, rng, scores = hybridized(), onp.random.RandomState(0), []
for _ in range(count(10)):
    prompt = rng.randint(WORDS, size=rng.randint(5, 40))
    scores += [score for _, score in generate(net, prompt, len(prompt) + rng.randint(50, 250))]
print(f"tokens={len(scores)} surprise={-onp.mean(scores):.4f}")
