"""A small GPT with tied embeddings and a key-value cache, which grows by one position a call."""

from _common import Seeded
from mxnet import gluon, nd
from mxnet.gluon import nn

WORDS, WIDTH, HEADS, LAYERS, POSITIONS = 8000, 256, 4, 4, 512


class Layer(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.norm1, self.norm2, self.gelu = nn.LayerNorm(), nn.LayerNorm(), nn.GELU()
        self.qkv, self.out = nn.Dense(3 * WIDTH), nn.Dense(WIDTH)
        self.up, self.down = nn.Dense(4 * WIDTH), nn.Dense(WIDTH)

    def hybrid_forward(self, F, x, keys, values):
        projections = F.split(self.qkv(self.norm1(x)), num_outputs=3, axis=1)
        q, k, v = (each.reshape((-1, 1, WIDTH // HEADS)) for each in projections)
        keys, values = F.concat(keys, k, dim=1), F.concat(values, v, dim=1)
        weights = F.softmax(F.batch_dot(q, keys, transpose_b=True) / (WIDTH // HEADS) ** 0.5)
        x = x + self.out(F.batch_dot(weights, values).reshape((-1, WIDTH)))
        return x + self.down(self.gelu(self.up(self.norm2(x)))), keys, values


class Decoder(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.table = self.params.get("table_weight", shape=(WORDS, WIDTH))
        self.place, self.norm = nn.Embedding(POSITIONS, WIDTH), nn.LayerNorm()
        self.layers = nn.HybridSequential()
        self.layers.add(*(Layer() for _ in range(LAYERS)))

    def hybrid_forward(self, F, word, position, cache, table):
        x, grown = F.Embedding(word, table, WORDS, WIDTH) + self.place(position), []
        for layer, past in zip(self.layers, cache, strict=True):
            x, *present = layer(x, *past)
            grown.append(present)
        scores = F.FullyConnected(self.norm(x), table, num_hidden=WORDS, no_bias=True)
        return F.log_softmax(scores), grown


def hybridized():
    net = Decoder()
    net.initialize(Seeded())
    net.hybridize()
    return net


def generate(net, prompt, length):
    """Yields each word after the first with its log-probability: the prompt's, then the likeliest."""
    word, cache = prompt[0], [[nd.zeros((HEADS, 1, WIDTH // HEADS))] * 2] * LAYERS
    for position in range(1, length):
        scores, cache = net(nd.array([word]), nd.array([position]), cache)
        scores = scores.asnumpy()[0]
        word = prompt[position] if position < len(prompt) else scores.argmax()
        yield word, scores[word]
