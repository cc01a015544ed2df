"""Methods that score through the last linear layer, over one feature store."""
