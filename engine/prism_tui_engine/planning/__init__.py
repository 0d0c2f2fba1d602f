"""From settings, config files, plugins or a stored experiment to a checked plan of runs."""
