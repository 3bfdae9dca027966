"""One folder for each type of route, and the code that they share."""
