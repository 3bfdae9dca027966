"""Keeps requests within a service's rates, across replicas and restarts."""
