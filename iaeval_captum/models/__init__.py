"""Hugging Face models: what they compute, how they load, and quick passes over them."""
