"""Many runs at once: a grid of settings, or a search among them."""
