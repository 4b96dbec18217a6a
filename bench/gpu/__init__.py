"""The paper's sweep, the GPU tests, and `fused` against its peers, on the first CUDA device.

It runs in parts that each end within their time, saves every result as it comes, and goes on where
it stopped when it is given the same --out. It needs only torch, Triton, NumPy, SciPy and pytest,
and a checkout to run in. PyG takes part if it is installed.
"""
