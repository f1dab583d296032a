"""What the scripts share: data that needs no download, and a training run that reports its losses."""

import gzip
import os
import random

import numpy
import report
from d2l import mxnet as d2l
from mxnet import gluon, nd, np, npx
from mxnet.gluon.data.vision import transforms

npx.set_np()
npx.random.seed(0)
numpy.random.seed(0)

FASHION_MNIST = os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist")
NOUNS = "fox river miller lantern harbour sparrow orchard clock sailor meadow baker bridge".split()  # noqa: SIM905
VERBS = "follows finds paints greets forgets carries watches mends".split()  # noqa: SIM905
ADJECTIVES = "quiet yellow ancient brisk hollow gentle".split()  # noqa: SIM905


class Clothes(d2l.FashionMNIST):
    """The first pictures of Fashion-MNIST. Debian packs its files anew, so they fail MXNet's checksums."""

    def __init__(self, batch_size, size, num_train, num_val):
        d2l.DataModule.__init__(self)
        self.batch_size = batch_size
        prepare = transforms.Compose([transforms.Resize(size), transforms.ToTensor()])
        self.train = self._read("train", num_train).transform_first(prepare)
        self.val = self._read("t10k", num_val).transform_first(prepare)

    def _read(self, part, count):
        with gzip.open(f"{FASHION_MNIST}/{part}-images-idx3-ubyte.gz") as file:
            images = numpy.frombuffer(file.read(16 + 784 * count), "uint8", offset=16)
        with gzip.open(f"{FASHION_MNIST}/{part}-labels-idx1-ubyte.gz") as file:
            labels = numpy.frombuffer(file.read(8 + count), "uint8", offset=8)
        images = nd.array(images.reshape(-1, 28, 28, 1), dtype="uint8").as_np_ndarray()
        return gluon.data.ArrayDataset(images, labels.astype("int32"))


def sentences(count):
    """Sentences of a tiny grammar, each as a list of noun phrase, verb and noun phrase."""
    chance = random.Random(0)

    def phrase():
        return ["the", *chance.sample(ADJECTIVES, chance.randrange(2)), chance.choice(NOUNS)]

    return [[phrase(), [chance.choice(VERBS)], phrase()] for _ in range(count)]


def text(phrases):
    return " ".join(word for phrase in phrases for word in phrase)


class Story(d2l.TimeMachine):
    def _download(self):
        return ". ".join(map(text, sentences(600)))


class Phrasebook(d2l.MTFraEng):
    """Translation into a language that spells backwards, has no article and ends on the verb."""

    def _download(self):
        return "\n".join(f"{text(s)}.\t{self.translate(s)}." for s in sentences(700))

    @staticmethod
    def translate(sentence):
        subject, verb, target = sentence
        return " ".join(word[::-1] for word in [*subject[:0:-1], *target[:0:-1], *verb])


def validation_loss(model, data):
    losses = [float(model.loss(model(*b[:-1]), b[-1])) for b in data.val_dataloader()]
    return sum(losses) / len(losses)


def train(model, data, **options):
    """Fit a model, print how it did, and save the plot of its progress."""
    before = validation_loss(model, data)
    d2l.Trainer(**options).fit(model, data)
    after = validation_loss(model, data)
    print(f"validation loss {before:.4f} -> {after:.4f}")
    d2l.plt.savefig("progress.png")
    report.value("losses", [before, after])


class Translator(d2l.Seq2Seq):
    def loss(self, scores, labels):
        losses = super().loss(scores, labels, averaged=False)
        counts = (labels.reshape(-1) != self.tgt_pad).astype(np.float32)
        return (losses * counts).sum() / counts.sum()

    def show(self, data):
        """Print some translations with their BLEU scores, and return the attention weights."""
        examples = sentences(704)[-4:]
        sources = [f"{text(s)} ." for s in examples]
        targets = [f"{data.translate(s)} ." for s in examples]
        batch = data.build(sources, targets)
        tokens, attention = self.predict_step(batch, d2l.cpu(), data.num_steps, True)
        for source, target, row in zip(sources, targets, tokens, strict=True):
            guess = " ".join(data.tgt_vocab.to_tokens(row)).partition(" <eos>")[0]
            print(f"{source} => {guess}  (BLEU {d2l.bleu(guess, target, 2):.2f})")
        return attention
