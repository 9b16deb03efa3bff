"""Sampling text from language models."""
