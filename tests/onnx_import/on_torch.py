"""Writes the two ONNX files of ``tests/fixtures`` with PyTorch: ``make record-onnx``."""

from pathlib import Path

import torch
from torch import nn
from transformers import ResNetConfig, ResNetForImageClassification

FIXTURES = Path(__file__).parents[1] / "fixtures"


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1], "num_labels": 5}
        self.body = ResNetForImageClassification(ResNetConfig(**sizes))

    def forward(self, x):
        return self.body(x).logits


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.output = nn.Embedding(20, 6), nn.Linear(4, 3)
        self.lstm = nn.LSTM(6, 8, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(16, 4, batch_first=True)

    def forward(self, x):
        return self.output(self.gru(self.lstm(self.tokens(x))[0])[0][:, -1])


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, net, x, axes in (
        ("resnet", ResNet(), torch.ones(2, 3, 32, 32), [0, 2, 3]),
        ("lstm", Recurrent(), torch.ones(1, 5).long(), [0, 1]),
    ):
        options = {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": axes}}
        torch.onnx.export(net.eval(), x, FIXTURES / f"torch-{name}.onnx", **options)
