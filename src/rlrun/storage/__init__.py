"""What rlrun keeps on disk: the files of a run's folder and of a sweep's."""
