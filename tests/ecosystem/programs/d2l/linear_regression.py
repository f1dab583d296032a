"""A line fitted twice: with bare arrays, and with a layer."""

from _course import d2l, np, train

slope, offset = np.array([1.5, -2.0, 0.25]), 0.7
data = d2l.SyntheticRegressionData(slope, offset)
print("first sample:", data.X[0], data.y[0])
print("spread of the features:", data.X.std(axis=0))
d2l.plot(np.arange(50).asnumpy(), data.y[:50, 0].asnumpy(), "sample", "label")

bare = d2l.LinearRegressionScratch(3, lr=0.05)
d2l.Trainer(max_epochs=4).fit(bare, data)
print("bare arrays miss by", slope - bare.w.reshape(slope.shape), offset - bare.b)

layer = d2l.LinearRegression(lr=0.05)
train(layer, data, max_epochs=4)
weight, bias = layer.get_w_b()
print("the layer misses by", slope - weight.reshape(slope.shape), offset - bias)
