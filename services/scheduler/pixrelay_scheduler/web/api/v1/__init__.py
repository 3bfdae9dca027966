"""The operator's API. Each handler reads its input and calls one report or one action."""
