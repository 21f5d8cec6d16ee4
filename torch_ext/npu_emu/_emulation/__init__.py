"""``emulate``: a few of torch's functions run our operators, on CPU tensors."""
