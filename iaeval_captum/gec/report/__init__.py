"""The page, tables and terminal output of a GEC job, from its saved results."""
