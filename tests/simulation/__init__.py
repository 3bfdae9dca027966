"""The real deciders and handlers under seeded faults, in memory and in virtual time.

python -m tests.simulation SEED          prints that seed's faults and events
python -m tests.simulation FIRST LAST    judges those seeds
"""
