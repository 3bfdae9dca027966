"""What an operator does: back up, restore, import and try a slot dry."""
