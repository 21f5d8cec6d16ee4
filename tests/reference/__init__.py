"""The operators' definitions in NumPy. Tensors go in and out, but torch does no arithmetic."""
