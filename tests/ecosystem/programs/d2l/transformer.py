"""Translation with a Transformer of two blocks on each side."""

from _course import Phrasebook, Translator, d2l, np, train
from mxnet.gluon import nn

WIDTH, INNER, HEADS, DROPOUT = 128, 64, 4, 0.1


class DecoderBlock(nn.Block):
    def __init__(self):
        super().__init__()
        self.own = d2l.MultiHeadAttention(WIDTH, HEADS, DROPOUT)
        self.across = d2l.MultiHeadAttention(WIDTH, HEADS, DROPOUT)
        self.mix = d2l.PositionWiseFFN(INNER, WIDTH)
        self.norms = nn.Sequential()
        self.norms.add(*[d2l.AddNorm(DROPOUT) for _ in range(3)])

    def forward(self, x, memory, lengths):
        visible = np.tile(np.arange(1, x.shape[1] + 1), (x.shape[0], 1))
        x = self.norms[0](x, self.own(x, x, x, visible))
        x = self.norms[1](x, self.across(x, memory, memory, lengths))
        return self.norms[2](x, self.mix(x))


class Decoder(d2l.AttentionDecoder):
    """Its state holds the words so far, so that each step of a prediction has new shapes."""

    def __init__(self, words):
        super().__init__()
        self.embed = nn.Embedding(words, WIDTH)
        self.place = d2l.PositionalEncoding(WIDTH, DROPOUT)
        self.blocks = nn.Sequential()
        self.blocks.add(DecoderBlock(), DecoderBlock())
        self.score = nn.Dense(words, flatten=False)
        self.initialize()

    def init_state(self, memory, lengths):
        return memory, lengths, []

    def forward(self, tokens, state):
        memory, lengths, earlier = state
        words = [*earlier, tokens.astype("float32")]
        x = self.place(self.embed(np.concatenate(words, axis=1)) * WIDTH**0.5)
        for block in self.blocks:
            x = block(x, memory, lengths)
        return self.score(x[:, -tokens.shape[1] :]), (memory, lengths, words)

    @property
    def attention_weights(self):
        return getattr(self.blocks[-1].across.attention, "attention_weights", None)


data = Phrasebook(batch_size=128)
encoder = d2l.TransformerEncoder(len(data.src_vocab), WIDTH, INNER, HEADS, 2, DROPOUT)
model = Translator(encoder, Decoder(len(data.tgt_vocab)), data.tgt_vocab["<pad>"], lr=0.002)
train(model, data, max_epochs=8, gradient_clip_val=1)
weights = model.show(data)[-1][:HEADS]
d2l.show_heatmaps(np.expand_dims(weights, 0), "source word", "target word", figsize=(7, 2))
d2l.plt.savefig("attention.png")
