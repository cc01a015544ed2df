"""Methods that use the gradients of all trainable weights."""
