"""Wires the stages together, and owns the stage store, the run folder and the saved model."""
