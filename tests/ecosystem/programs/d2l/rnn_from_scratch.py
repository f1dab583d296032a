"""A character model whose recurrence is a Python loop over bare arrays."""

from _course import Story, d2l, train

data = Story(batch_size=1024, num_steps=32)
print(len(data.vocab), "characters; the commonest are", data.vocab.token_freqs[:5])
model = d2l.RNNLMScratch(d2l.RNNScratch(len(data.vocab), 32), len(data.vocab), lr=1)
print(model.predict("the quiet ", 20, data.vocab, d2l.cpu()))
train(model, data, max_epochs=8, gradient_clip_val=1)
print(model.predict("the quiet ", 20, data.vocab, d2l.cpu()))
