"""The rules of a delivery and its store. Both services retry and discard, so both need them."""
