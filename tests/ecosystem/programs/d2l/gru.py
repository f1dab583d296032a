"""A character model on Gluon's GRU layer."""

from _course import Story, d2l, train

data = Story(batch_size=1024, num_steps=32)
model = d2l.RNNLM(d2l.GRU(32, num_layers=1), len(data.vocab), lr=4)
print(model.predict("the quiet ", 20, data.vocab, d2l.cpu()))
train(model, data, max_epochs=6, gradient_clip_val=1)
print(model.predict("the quiet ", 20, data.vocab, d2l.cpu()))
