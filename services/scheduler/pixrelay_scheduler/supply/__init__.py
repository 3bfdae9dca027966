"""How many usable works each target gets, and when they will run out."""
