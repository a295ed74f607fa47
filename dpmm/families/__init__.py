"""Component families. Everything in Python that depends on a component's distribution is here."""
