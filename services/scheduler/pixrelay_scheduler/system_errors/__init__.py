"""System errors: how they are classed, recorded, listed and resolved."""
