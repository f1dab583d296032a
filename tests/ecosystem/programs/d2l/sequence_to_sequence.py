"""Translation with two stacked GRUs on each side, and attention between them."""

from _course import Phrasebook, Translator, d2l, np, train
from mxnet import init
from mxnet.gluon import nn, rnn


class Decoder(d2l.AttentionDecoder):
    def __init__(self, words, width):
        super().__init__()
        self.embed = nn.Embedding(words, width)
        self.look = d2l.AdditiveAttention(width, dropout=0.1)
        self.recur = rnn.GRU(width, 2, dropout=0.1)
        self.score = nn.Dense(words, flatten=False)
        self.initialize(init.Xavier())

    def init_state(self, encoded, lengths):
        memory, hidden = encoded
        return memory.swapaxes(0, 1), lengths, hidden

    def forward(self, tokens, state):
        memory, lengths, hidden = state
        steps = []
        for word in self.embed(tokens.T):
            seen = self.look(np.expand_dims(hidden[-1], 1), memory, memory, lengths)
            joined = np.concatenate([word, seen[:, 0]], axis=1)
            output, (hidden,) = self.recur(np.expand_dims(joined, 0), [hidden])
            steps.append(output[0])
        return self.score(np.stack(steps, axis=1)), (memory, lengths, hidden)

    @property
    def attention_weights(self):
        return getattr(self.look, "attention_weights", None)


data = Phrasebook(batch_size=128)
encoder = d2l.Seq2SeqEncoder(len(data.src_vocab), 128, 128, num_layers=2, dropout=0.1)
model = Translator(encoder, Decoder(len(data.tgt_vocab), 128), data.tgt_vocab["<pad>"], lr=0.005)
train(model, data, max_epochs=8, gradient_clip_val=1)
weights = np.concatenate([step[0] for step in model.show(data)])
d2l.show_heatmaps(weights.reshape(1, 1, *weights.shape), "source word", "target word")
d2l.plt.savefig("attention.png")
