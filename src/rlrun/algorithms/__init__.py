"""The algorithms, one file each, and the few parts that they share."""
