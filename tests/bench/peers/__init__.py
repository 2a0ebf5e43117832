"""The pipelines as a user of PyTorch or JAX would write them, free to call cuBLAS, cuDNN, cuFFT and fused attention.

A version is a function with its pipeline's name. It takes the inputs in the .tin file's order and in NumPy's layout,
and then any params that it names. It gives the output, or a tuple of them. `f32` stays plain `f32`.
"""
