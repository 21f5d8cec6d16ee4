"""The real module teaches Inductor the card. Our device routes its own graphs."""
