defaults:
  - /allocator@_variants_.torch.env: peer
  - _self_

target: gcnbench.engines.fused:FusedEngine
_variants_:
  cuda:
    unless: {device: cpu}
    target: gcnbench.engines.fused_cuda:FusedCudaEngine
    install: pip install triton
  # Some variants of a model run through torch, so all but the plain GCN get the allocator that the peers get.
  torch:
    unless: {model.target: "gcnbench.models.gcn:GCN", model.options: {}}
