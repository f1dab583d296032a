"""LeNet on Fashion-MNIST, through a loader with four workers."""

from _course import Clothes, d2l, train
from mxnet import gluon


class LeNet(d2l.LeNet):
    def configure_optimizers(self):  # with plain SGD, its sigmoids need minutes to start learning
        return gluon.Trainer(self.parameters(), "adam", {"learning_rate": self.lr})


data = Clothes(batch_size=128, size=(28, 28), num_train=10000, num_val=2000)
pictures, labels = next(iter(data.val_dataloader()))
print(pictures.shape, pictures.dtype, data.text_labels(labels[:4]))
data.visualize((pictures, labels))

model = LeNet(lr=0.01)
model.layer_summary((1, 1, 28, 28))
train(model, data, max_epochs=2)
print("accuracy on one batch:", model.accuracy(model(pictures), labels))
