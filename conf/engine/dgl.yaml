defaults:
  - /allocator@env: peer
  - _self_

target: gcnbench.engines.dgl:DglEngine
_keys_: gcnbench.engines.keys:TorchOptions
python: ${oc.env:GCNBENCH_DGL_PYTHON,null}
install: >-
  micromamba create -p ./.venv-dgl -c conda-forge python=3.11 dgl 'pytorch=*=cpu*' 'numpy<2' pip &&
  .venv-dgl/bin/pip install --no-deps torchdata==0.7.1 &&
  export GCNBENCH_DGL_PYTHON=.venv-dgl/bin/python
env:
  DGLBACKEND: pytorch
