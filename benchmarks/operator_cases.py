"""The lone operators that `benchmarks.operators` times. A case is a line of one of the two tables.

A line may use what `nd` has, the sizes in `SIZES` and the arrays in `ARRAYS` and `CONSTANTS`.
"""

# n: a matrix's side. b, c, h: batch, channels and an image's side. d: a volume's side.
# t, u: a sequence's steps and units. k: the side in linear algebra. a: the number of boxes.
SIZES = {
    "small": {"n": 32, "b": 2, "c": 16, "h": 16, "d": 6, "t": 8, "u": 32, "k": 8, "a": 64},
    "large": {"n": 1024, "b": 8, "c": 64, "h": 56, "d": 14, "t": 64, "u": 256, "k": 128, "a": 2000},
}
# These get gradients.
ARRAYS = {
    **dict.fromkeys(("x", "y"), "normal(n, n)"),
    "positive": "0.1 + uniform(n, n)",
    **dict.fromkeys(("row", "bias"), "normal(n)"),
    "column": "normal(n, 1)",
    "line": "normal(1, n)",
    "tall": "normal(n * n // 8, 8)",
    "thin": "normal(8, 8)",
    "vector": "normal(n * n // 4)",
    "table": "normal(20 * n, 64)",
    **dict.fromkeys(("image", "other"), "normal(b, c, h, h)"),
    "rgb": "normal(b, 3, 4 * h, 4 * h)",
    "signal": "normal(b, c, 16 * h)",
    "volume": "normal(b, c // 2, d, d, d)",
    "per_channel": "normal(1, c, 1, 1)",
    **dict.fromkeys(("gamma", "beta"), "normal(c)"),
    **dict.fromkeys(("group_gamma", "group_beta"), "normal(4)"),
    **{f"w{size}": f"normal(c, c, {size}, {size})" for size in (1, 2, 3, 4, 5)},
    "w_stem": "normal(c, 3, 7, 7)",
    "w_grouped": "normal(c, c // 4, 3, 3)",
    "w_depthwise": "normal(c, 1, 3, 3)",
    "w_signal": "normal(c, c, 5)",
    "w_volume": "normal(c // 2, c // 2, 3, 3, 3)",
    "grid": "2 * uniform(b, 2, h, h) - 1",
    "affine": "normal(b, 6)",
    **dict.fromkeys(("heads", "keys"), "normal(4 * b, 2 * t, t)"),
    "sequence": "normal(t, 4 * b, u)",
    **dict.fromkeys(("state", "cell"), "normal(1, 4 * b, u)"),
    "states": "normal(2, 4 * b, u)",
    **{
        f"w_{name}": f"normal({gates} * 2 * u * (u + 1)) / u"
        for name, gates in (("rnn", 1), ("gru", 3), ("lstm", 4), ("both_ways", 6))
    },
    **dict.fromkeys(("square", "right"), "normal(b, k, k)"),
    "definite": "definite_matrices(b, k)",
    "lower": "numpy.linalg.cholesky(definite_matrices(b, k))",
}
CONSTANTS = {
    "mask": "integers(2, n, n)",
    "labels": "integers(n, n)",
    "words": "integers(20 * n, n, 8)",
    "places": "integers(n, 2, n * n // 16)",
    "entries": "normal(n * n // 16)",
    "lengths": "1 + integers(t, 4 * b)",
    "transcript": "1 + integers(u - 1, 4 * b, t // 4)",
    "chances": "numpy.full((n, n), 1 / n)",
    **dict.fromkeys(("average", "variance"), "1 + uniform(c)"),
    **dict.fromkeys(("weight", "moment", "second"), "uniform(n, n)"),
    "photo": "integers(256, 8 * h, 8 * h, 3).astype('uint8')",
    "planes": "uniform(3, 8 * h, 8 * h)",
    "boxes": "corners(a)",
    "detections": "numpy.hstack([integers(8, a, 1), uniform(a, 1), corners(a)])",
    "regions": "numpy.hstack([integers(b, h, 1), (h - 1) * corners(h)])",
    "anchors": "corners(a)[None]",
    "truth": "numpy.hstack([integers(7, 8 * b, 1), corners(8 * b)]).reshape(b, 8, 5)",
    "scores": "uniform(b, 8, a)",
    "offsets": "normal(b, 4 * a)",
    "mostly_zero": "uniform(n, n) * (uniform(n, n) < 0.02)",
    "csr": "stored('csr', uniform(n, n) * (uniform(n, n) < 0.02))",
    "some_rows": "stored('row_sparse', uniform(n, n) * (numpy.arange(n)[:, None] % 8 == 0))",
    "kept": "numpy.arange(0, n, 4)",
}

_CONV = "num_filter=c, no_bias=True"
_SAME = f"kernel=(3, 3), pad=(1, 1), {_CONV}"
_VOLUME = "kernel=(3, 3, 3), num_filter=c // 2, no_bias=True"
_RNN = "state_size=u, num_layers=1"

# Timed forward, and forward and backward.
DIFFERENTIABLE = {
    "elementwise": """
        x + y
        x * 2
        x / positive
        positive ** y
        maximum(x, y)
        exp(x)
        log(positive)
        sqrt(positive)
        sin(x)
        tanh(x)
        erf(x)
        gammaln(positive)
        relu(x)
        sigmoid(x)
        Activation(x, act_type="softrelu")
        LeakyReLU(x, act_type="gelu")
        LeakyReLU(image, gamma, act_type="prelu")
        clip(x, -1, 1)
        where(mask, x, y)
        add_n(x, y, positive)
        cast(x, "float16")
    """,
    "broadcasting": """
        broadcast_add(x, line)
        broadcast_mul(x, column)
        broadcast_sub(column, line)
        broadcast_mul(image, per_channel)
        broadcast_to(column, shape=(n, n))
    """,
    "reduction": """
        sum(x)
        sum(x, axis=0)
        sum(x, axis=1)
        sum(tall, axis=0)
        sum(tall, axis=1)
        mean(image, axis=(0, 2, 3))
        mean(image, axis=1)
        max(x, axis=0)
        max(x, axis=1)
        prod(tall, axis=1)
        norm(x)
        norm(x, axis=1)
        cumsum(x, axis=0)
        cumsum(x, axis=1)
        moments(image, axes=(0, 2, 3))
    """,
    "product": """
        dot(x, y)
        dot(x, y, transpose_a=True)
        dot(x, column)
        dot(tall, thin)
        dot(tall, tall, transpose_a=True)
        FullyConnected(x, y, bias, num_hidden=n)
        FullyConnected(line, y, bias, num_hidden=n)
        batch_dot(heads, keys, transpose_b=True)
    """,
    "shape": """
        transpose(x)
        transpose(image, (0, 2, 3, 1))
        swapaxes(sequence, 0, 1)
        reshape(image, (b, -1))
        concat(image, other, dim=1)
        stack(x, y, axis=2)
        split(image, 4, axis=1)
        tile(x, (2, 2))
        repeat(x, 2, axis=1)
        flip(x, 1)
        pad(image, mode="constant", pad_width=(0, 0, 0, 0, 1, 1, 1, 1))
        pad(image, mode="reflect", pad_width=(0, 0, 0, 0, 2, 2, 2, 2))
        depth_to_space(image, 2)
    """,
    "indexing": """
        x[1:-1, ::2]
        slice_axis(image, axis=1, begin=0, end=c // 2)
        take(x, labels)
        take(x, labels, axis=1)
        Embedding(words, table, input_dim=20 * n, output_dim=64)
        pick(x, labels)
        gather_nd(x, places)
        diag(x)
    """,
    "sorting": """
        sort(x, axis=1)
        topk(x, k=5, ret_typ="value")
    """,
    "random": """
        Dropout(x, p=0.5, mode="always")
    """,
    "convolution": f"""
        Convolution(image, w1, kernel=(1, 1), {_CONV})
        Convolution(image, w3, {_SAME})
        Convolution(image, w3, stride=(2, 2), {_SAME})
        Convolution(image, w3, dilate=(2, 2), {_SAME})
        Convolution(image, w5, kernel=(5, 5), {_CONV})
        Convolution(rgb, w_stem, kernel=(7, 7), stride=(2, 2), pad=(3, 3), {_CONV})
        Convolution(image, w_grouped, num_group=4, {_SAME})
        Convolution(image, w_depthwise, num_group=c, {_SAME})
        Convolution(image, w_depthwise, num_group=c, stride=(2, 2), {_SAME})
        Convolution(signal, w_signal, kernel=(5,), {_CONV})
        Convolution(volume, w_volume, pad=(1, 1, 1), {_VOLUME})
        Deconvolution(image, w2, kernel=(2, 2), stride=(2, 2), {_CONV})
        Deconvolution(image, w4, kernel=(4, 4), stride=(2, 2), pad=(1, 1), {_CONV})
        Deconvolution(image, w_grouped, num_group=4, {_SAME})
        Deconvolution(signal, w_signal, kernel=(5,), stride=(2,), {_CONV})
    """,
    "pooling": """
        Pooling(image, kernel=(2, 2), stride=(2, 2), pool_type="max")
        Pooling(image, kernel=(3, 3), stride=(2, 2), pad=(1, 1), pool_type="max")
        Pooling(image, kernel=(3, 3), pad=(1, 1), pool_type="avg")
        Pooling(image, kernel=(2, 2), stride=(2, 2), pool_type="avg")
        Pooling(image, kernel=(13, 13), pad=(6, 6), pool_type="max")
        Pooling(image, kernel=(14, 14), stride=(7, 7), pool_type="avg")
        Pooling(image, global_pool=True, pool_type="max")
        Pooling(image, global_pool=True, pool_type="avg")
        Pooling(signal, kernel=(4,), stride=(4,), pool_type="max")
        Pooling(signal, kernel=(128,), stride=(16,), pool_type="max")
        Pooling(volume, kernel=(2, 2, 2), stride=(2, 2, 2), pool_type="max")
        contrib.AdaptiveAvgPooling2D(image, output_size=6)
    """,
    "normalization": """
        BatchNorm(image, gamma, beta, average, variance, fix_gamma=False)
        LayerNorm(x, row, bias)
        LayerNorm(image, gamma, beta, axis=1)
        InstanceNorm(image, gamma, beta)
        GroupNorm(image, group_gamma, group_beta, num_groups=4)
        L2Normalization(x)
        LRN(image, nsize=5)
    """,
    "softmax": """
        softmax(x)
        softmax(x, axis=0)
        softmax(tall)
        softmax(image, axis=1)
        log_softmax(x)
        softmax_cross_entropy(x, labels)
        SoftmaxOutput(x, labels)
    """,
    "recurrent": f"""
        RNN(sequence, w_rnn, state, mode="rnn_tanh", {_RNN})
        RNN(sequence, w_gru, state, mode="gru", {_RNN})
        RNN(sequence, w_lstm, state, cell, mode="lstm", {_RNN})
        RNN(sequence, w_both_ways, states, mode="gru", bidirectional=True, {_RNN})
    """,
    "resizing": """
        UpSampling(image, scale=2, sample_type="nearest")
        contrib.BilinearResize2D(image, height=2 * h, width=2 * h)
        BilinearSampler(image, grid)
        GridGenerator(affine, transform_type="affine", target_shape=(h, h))
    """,
    "sequence": """
        SequenceMask(sequence, lengths, use_sequence_length=True)
        SequenceLast(sequence, lengths, use_sequence_length=True)
        SequenceReverse(sequence, lengths, use_sequence_length=True)
        CTCLoss(sequence, transcript)
    """,
    "linalg": """
        linalg.gemm2(square, right)
        linalg.syrk(square)
        linalg.potrf(definite)
        linalg.trsm(lower, right)
        linalg.inverse(definite)
        linalg.slogdet(definite)[1]
        linalg.syevd(definite)
        linalg.gelqf(square)
    """,
    "detection": """
        ROIPooling(image, regions, pooled_size=(7, 7), spatial_scale=1)
        contrib.ROIAlign(image, regions, pooled_size=(7, 7), spatial_scale=1, sample_ratio=2)
        smooth_l1(x, scalar=1)
    """,
    "sparse": """
        sparse.dot(csr, x)
    """,
}

FORWARD_ONLY = {
    "elementwise": """
        x > y
        round(x)
    """,
    "reduction": """
        argmax(x, axis=0)
        argmax(x, axis=1)
    """,
    "indexing": """
        one_hot(labels, n)
        scatter_nd(entries, places, shape=(n, n))
        contrib.boolean_mask(x, labels > n // 2)
    """,
    "sorting": """
        sort(vector)
        argsort(x)
        argsort(x, axis=0)
        topk(vector, k=100)
    """,
    "random": """
        random.uniform(shape=(n, n))
        random.normal(shape=(n, n))
        random.randint(0, 1000, shape=(n, n))
        random.gamma(2, 1, shape=(n, n // 4))
        random.poisson(30, shape=(n, n // 4))
        random.multinomial(chances)
        random.shuffle(vector)
        random.shuffle(x)
    """,
    "detection": """
        contrib.box_iou(boxes, boxes)
        contrib.box_nms(detections, overlap_thresh=0.5, id_index=0)
        contrib.MultiBoxPrior(image, sizes=(0.2, 0.4), ratios=(1, 2, 0.5))
        contrib.MultiBoxTarget(anchors, truth, scores)
        contrib.MultiBoxDetection(scores, offsets, anchors, nms_topk=400)
    """,
    "image": """
        nd.image.to_tensor(photo)
        nd.image.normalize(planes, mean=(0.5, 0.4, 0.3), std=(0.2, 0.3, 0.4))
        nd.image.resize(photo, size=(5 * h, 5 * h))
        nd.image.crop(photo, 4, 4, 4 * h, 4 * h)
        nd.image.flip_left_right(photo)
        nd.image.random_color_jitter(photo, 0.4, 0.4, 0.4, 0.1)
    """,
    "optimizer": """
        sgd_update(weight, x, lr=0.01, out=weight)
        sgd_mom_update(weight, x, moment, lr=0.01, momentum=0.9, out=weight)
        nag_mom_update(weight, x, moment, lr=0.01, momentum=0.9, out=weight)
        adam_update(weight, x, moment, second, lr=0.01, out=weight)
        rmsprop_update(weight, x, second, lr=0.01, out=weight)
        ftrl_update(weight, x, moment, second, lr=0.01, out=weight)
    """,
    "sparse": """
        sparse.dot(csr, x, transpose_a=True)
        sparse.retain(some_rows, kept)
        some_rows + some_rows
        csr * 2
        csr.tostype("default")
        mostly_zero.tostype("csr")
        sparse.sgd_update(weight, some_rows, lr=0.01, lazy_update=True, out=weight)
    """,
}


def cases():
    """Each case's family, its expression, and whether it has a backward pass."""
    for table in DIFFERENTIABLE, FORWARD_ONLY:
        for family, lines in table.items():
            for line in lines.strip().splitlines():
                yield family, line.strip(), table is DIFFERENTIABLE
