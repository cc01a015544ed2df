"""The release. Every layer may read it."""

__version__ = "0.1.0"
