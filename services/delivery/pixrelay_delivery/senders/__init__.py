"""One folder for each type of route, and the HTTP code that they share."""
