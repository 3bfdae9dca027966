"""What an operator does: back up, restore, import, replay, and make a dry run."""
