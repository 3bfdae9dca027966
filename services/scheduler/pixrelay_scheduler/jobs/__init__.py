"""Refetches and recoveries: slots of one cell that a reviewer asks for."""
