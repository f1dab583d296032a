"""Greedy decoding by a small GPT with tied embeddings and a key-value cache."""

import numpy as np
import torch
from _common import draw, seeded
from torch import nn
from torch.nn import functional as F

WORDS, WIDTH, HEADS, LAYERS, POSITIONS = 8000, 256, 4, 4, 512


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x, keys, values):
        q, k, v = self.qkv(self.norm1(x)).view(3, 1, HEADS, 1, -1)
        keys, values = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        x = x + self.out(F.scaled_dot_product_attention(q, keys, values).view(1, WIDTH))
        return x + self.down(F.gelu(self.up(self.norm2(x)))), keys, values


table, norm = torch.empty(WORDS, WIDTH), nn.LayerNorm(WIDTH)
draw(table, "decoder0_table_weight")
places = seeded(nn.Embedding(POSITIONS, WIDTH)).weight
layers = [seeded(Layer()) for _ in range(LAYERS)]


@torch.inference_mode()
def generate(prompt, length):
    word, cache = prompt[0], [[torch.zeros(1, HEADS, 1, WIDTH // HEADS)] * 2] * LAYERS
    for position in range(1, length):
        x = (table[word] + places[position])[None]
        for i, layer in enumerate(layers):
            x, *cache[i] = layer(x, *cache[i])
        scores = F.linear(norm(x), table).log_softmax(1).numpy()[0]
        word = prompt[position] if position < len(prompt) else scores.argmax()
        yield scores[word]


rng, scores = np.random.RandomState(0), []
for _ in range(10):
    prompt = rng.randint(WORDS, size=rng.randint(5, 40))
    scores += generate(prompt, len(prompt) + rng.randint(50, 250))
print(f"tokens={len(scores)} surprise={-np.mean(scores):.4f}")
