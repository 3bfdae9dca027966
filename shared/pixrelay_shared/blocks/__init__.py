"""What is blocked, by the config or by an operator. Both services obey it."""
