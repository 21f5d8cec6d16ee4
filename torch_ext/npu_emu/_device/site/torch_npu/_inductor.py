"""Empty. The real module adds the card to Inductor, but our device runs graphs without it."""
