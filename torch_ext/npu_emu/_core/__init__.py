"""Loading, products, and the typed Python functions of the core operators."""
