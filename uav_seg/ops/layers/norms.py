"""Normalisation with the ReLU that follows it, as one layer: stored weights are named by a layer's place."""

from torch import Tensor, nn


class LayerNormRelu(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).relu_()


class BatchNormRelu(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).relu_()
