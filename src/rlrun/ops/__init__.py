"""Returns, distributions and statistics, as pure functions of tensors."""
