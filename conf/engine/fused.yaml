defaults:
  - /allocator@_variants_.torch.env: peer
  - _self_

target: gcnbench.engines.fused:FusedEngine
_variants_:
  cuda:
    unless: {device: cpu}
    target: gcnbench.engines.fused_cuda:FusedCudaEngine
    install: pip install triton
  # Any model but the plain GCN may run through torch, so it gets the allocator that the peers get.
  torch:
    unless: {model.target: "gcnbench.models.gcn:GCN", model.options: {}}
