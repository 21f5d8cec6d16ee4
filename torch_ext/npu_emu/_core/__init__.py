"""Loading, products, and the typed twins of the core operators."""
