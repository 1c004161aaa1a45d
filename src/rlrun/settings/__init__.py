"""Typed, checked settings. Free of torch, so that a bad config is refused at once. Defaults live in conf/."""
