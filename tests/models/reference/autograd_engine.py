"""gcn, sage and gat with every option, on torch's own norms and autograd.

It shares nothing with the product. Tests override its small methods to plant faults.
"""

import numpy as np
import scipy.sparse as sp
import torch
from torch import nn
from torch.func import functional_call
from torch.nn.functional import cross_entropy, elu, leaky_relu


class AutogradEngine:
    dtype = torch.float32

    def __init__(self, problem):
        self.problem, self.model, self.rate = problem, problem.model, problem.dropout
        self.kind = type(self.model).__name__
        named = zip(problem.names, problem.weights, strict=True)
        self.named = {k: torch.tensor(w, dtype=self.dtype, requires_grad=True) for k, w in named}
        decays = zip(self.named.values(), problem.decays(), strict=True)
        groups = [{"params": [weight], "weight_decay": decay} for weight, decay in decays]
        self.adam = torch.optim.Adam(groups, problem.lr)
        self.norms = {
            int(name.rpartition("_")[2]): self.make_norm(len(weight)).to(self.dtype)
            for name, weight in self.named.items()
            if name.startswith("norm_weight")
        }
        self.a = torch.tensor(problem.graph.adjacency().toarray(), dtype=self.dtype)
        self.rng = np.random.default_rng(problem.seed)

    def make_norm(self, width):
        return nn.BatchNorm1d(width) if self.model.norm == "batch" else nn.LayerNorm(width)

    def dropout(self, x):
        if not (self.training and self.rate):
            return x
        self.masks.append(self.rng.random(x.shape) >= self.rate)
        return x * torch.tensor(self.masks[-1]) / (1 - self.rate)

    def features(self):
        x = self.problem.features
        x = sp.eye_array(len(self.a), format="csr") if x is None else x
        values = torch.tensor(x.data if sp.issparse(x) else x, dtype=self.dtype)
        values = self.dropout(values) if self.model.input_dropout else values
        if not sp.issparse(x):
            return values
        return torch.tensor(sp.csr_array((values.numpy(), x.indices, x.indptr), x.shape).toarray())

    def product(self, left, right):
        return left @ right

    def convolve(self, h, weight, *others):
        z, looped = self.product(h, weight), self.a + torch.eye(len(self.a))
        if self.kind == "GCN":
            return self.product(looped / torch.outer(looped.sum(0), looped.sum(0)).sqrt(), z)
        if self.kind == "Sage":
            linked, (own, theirs) = (self.a != 0).to(self.dtype), z.chunk(2, 1)
            return own + self.product(linked / linked.sum(1, keepdim=True).clamp(1), theirs)
        s, r, score_bias, bias = (*others, 0, 0)[:4]
        z, linked = z.unflatten(1, s.shape), looped != 0
        scores = leaky_relu((z * r).sum(2)[:, None] + (z * s).sum(2) + score_bias, 0.2)
        softmax = scores.masked_fill(~linked[..., None], -torch.inf).softmax(1)
        attention = torch.zeros_like(softmax).index_put((linked,), self.dropout(softmax[linked]))
        out = self.product(attention.permute(2, 0, 1), z.transpose(0, 1))
        return out.transpose(0, 1).flatten(1) + bias

    def skip(self, h, weight):
        return self.product(h, weight)

    def normalise(self, depth, z):
        affine = {part: self.named[f"norm_{part}_{depth}"] for part in ("weight", "bias")}
        return functional_call(self.norms[depth].train(self.training), affine, z.to(self.dtype))

    def forward(self, training):
        self.training, named = training, self.named
        own = [weight for name, weight in named.items() if name.startswith("weight_")]
        each = 1 if self.kind != "GAT" else 5 if self.model.bias else 3
        x, layers = self.features(), len(own) // each
        for depth in range(layers):
            h = self.dropout(x) if depth else x
            z = self.convolve(h, *own[each * depth : each * (depth + 1)])
            z = z + named.get(f"bias_{depth}", 0)
            if depth == layers - 1 and not self.model.head:
                return z
            z = z + self.skip(h, named[f"skip_{depth}"]) if self.model.skip else z
            z = self.normalise(depth, z) if self.model.norm else z
            z = elu(z) if self.kind == "GAT" else z.relu()
            x = z + x if depth and getattr(self.model, "residual", False) else z
        return self.product(self.dropout(x), named["head"]) + named.get("head_bias", 0)

    def loss(self, logits):
        labels, mask = torch.tensor(self.problem.labels).long(), self.problem.train_mask
        return cross_entropy(logits[mask].to(self.dtype), labels[mask])

    def step(self, lap):
        self.masks = []
        self.adam.zero_grad()
        loss = self.loss(self.forward(training=True))
        loss.backward()
        self.adam.step()
        return loss.item()

    def weights(self):
        return [weight.detach().numpy().copy() for weight in self.named.values()]

    def first_moments(self):
        return [self.adam.state[weight]["exp_avg"].numpy() for weight in self.named.values()]

    def dropout_masks(self):
        return self.masks

    def logits(self):
        return self.forward(training=False).detach().to(self.dtype).numpy()
