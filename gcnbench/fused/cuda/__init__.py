"""The layers of `engine=fused` on a GPU. torch holds their arrays."""
