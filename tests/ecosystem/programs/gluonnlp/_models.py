"""GluonNLP's models at small sizes. Each function gives a block and its inputs."""

import gluonnlp as nlp
import mxnet as mx
import numpy as np
from gluonnlp.model.transformer import get_transformer_encoder_decoder
from gluonnlp.model.translation import NMTModel
from mxnet import nd

WORDS, UNITS, BATCH, STEPS = 30, 16, 3, 6
VOCABULARY = nlp.Vocab(nlp.data.count_tokens([f"w{i}" for i in range(WORDS - 4)]))
LENGTHS = nd.array([6, 4, 2])


def tokens(*shape, below=WORDS):
    return nd.array(np.random.randint(below, size=shape))


def normal(*shape):
    return nd.array(np.random.normal(size=shape))


def bert_encoder():
    sizes = {"num_layers": 2, "units": UNITS, "hidden_size": 32, "max_length": 8, "num_heads": 2}
    return nlp.model.BERTEncoder(dropout=0.1, **sizes)


def bert():
    net = nlp.model.BERTModel(bert_encoder(), WORDS, 2, units=UNITS, embed_size=UNITS)
    masked = tokens(BATCH, 2, below=2)
    return net, [tokens(BATCH, STEPS), tokens(BATCH, STEPS, below=2), LENGTHS, masked]


def roberta_classifier():
    options = {"units": UNITS, "embed_size": UNITS, "use_decoder": False}
    roberta = nlp.model.RoBERTaModel(bert_encoder(), WORDS, **options)
    return nlp.model.RoBERTaClassifier(roberta, 3), [tokens(BATCH, STEPS), LENGTHS]


def awd_lstm():
    net = nlp.model.train.AWDRNN("lstm", WORDS, UNITS, 32, num_layers=2, weight_drop=0.3)
    return net, [tokens(STEPS, BATCH)]


def standard_gru():
    net = nlp.model.StandardRNN("gru", WORDS, UNITS, UNITS, 2, dropout=0, tie_weights=True)
    return net, [tokens(STEPS, BATCH)]


def big_rnn():
    net = nlp.model.BigRNN(WORDS, UNITS, 32, 1, UNITS)
    return net, [tokens(STEPS, BATCH), net.begin_state(batch_size=BATCH, func=nd.zeros)]


def sampled_big_rnn():
    net = nlp.model.train.BigRNN(WORDS, UNITS, 32, 1, UNITS, 5, sparse_weight=False)
    state = net.begin_state(batch_size=BATCH, func=nd.zeros)
    sampled = [tokens(5), tokens(5) + 1, tokens(STEPS, BATCH) + 1]
    return net, [tokens(STEPS, BATCH), tokens(STEPS, BATCH), state, sampled]


def transformer():
    parts = get_transformer_encoder_decoder(1, 2, units=UNITS, hidden_size=32, dropout=0.1)
    options = {"embed_size": UNITS, "share_embed": True, "tie_weights": True}
    net = NMTModel(VOCABULARY, VOCABULARY, *parts, **options)
    return net, [tokens(BATCH, STEPS), tokens(BATCH, 4), LENGTHS, nd.array([4, 3, 1])]


def elmo():
    filters = [[1, 4], [2, 4]]
    net = nlp.model.ELMoBiLM("lstmpc", 8, filters, 4, WORDS, 1, "relu", 5, 8, 16, 8, 2, 3, 3)
    return net, [tokens(BATCH, 3, 5), net.begin_state(nd.zeros, batch_size=BATCH)]


def masked_bilm():
    net = nlp.model.BiLMEncoder("gru", 1, 8, 8)
    mask = nd.array([[1, 1, 1], [1, 1, 0], [1, 0, 0]])
    return net, [normal(3, BATCH, 8), net.begin_state(nd.zeros, batch_size=BATCH), mask]


def mlp_attention():
    net = nlp.model.MLPAttentionCell(UNITS, normalized=True)
    mask = nd.array(np.tril(np.ones((BATCH, 4, STEPS))))
    return net, [normal(BATCH, 4, 8), normal(BATCH, STEPS, 8), normal(BATCH, STEPS, 5), mask]


def fasttext():
    subwords = nlp.vocab.create_subword_function("NGramHashes", ngrams=[2], num_subwords=20)
    net = nlp.model.train.FasttextEmbeddingModel(VOCABULARY.token_to_idx, subwords, UNITS)
    counts = np.random.poisson(0.1, (BATCH, WORDS + 20))
    return net, [nd.array(counts).tostype("csr")]


class SmoothedLoss(mx.gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        with self.name_scope():
            self.scores = mx.gluon.nn.Dense(WORDS, flatten=False)
            self.smooth = nlp.loss.LabelSmoothing(units=WORDS)
            self.loss = nlp.loss.MaskedSoftmaxCELoss(sparse_label=False)

    def hybrid_forward(self, F, features, labels, lengths):
        return self.loss(self.scores(features), self.smooth(labels), lengths)


def smoothed_loss():
    return SmoothedLoss(), [normal(BATCH, STEPS, 4), tokens(BATCH, STEPS), LENGTHS]


class NextWord(mx.gluon.HybridBlock):
    """One step of a language model, as the samplers call it."""

    def __init__(self):
        super().__init__()
        with self.name_scope():
            self.embed = mx.gluon.nn.Embedding(WORDS, UNITS)
            self.cell = mx.gluon.rnn.LSTMCell(UNITS, input_size=UNITS)
            self.scores = mx.gluon.nn.Dense(WORDS, in_units=UNITS)

    def state_info(self, batch_size=0):
        return self.cell.state_info(batch_size)

    def hybrid_forward(self, F, words, states):
        output, states = self.cell(self.embed(words), states)
        return F.log_softmax(10 * self.scores(output)), states


def next_word():
    return NextWord(), [tokens(BATCH), [normal(BATCH, UNITS), normal(BATCH, UNITS)]]


MODELS = {
    "BERT": bert,
    "RoBERTa classifier": roberta_classifier,
    "AWD-LSTM": awd_lstm,
    "GRU language model": standard_gru,
    "BigRNN": big_rnn,
    "BigRNN, importance-sampled": sampled_big_rnn,
    "Transformer": transformer,
    "ELMo": elmo,
    "masked BiLM": masked_bilm,
    "MLP attention": mlp_attention,
    "fastText": fasttext,
    "smoothed, masked loss": smoothed_loss,
}
