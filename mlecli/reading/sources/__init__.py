"""Where rows come from: paths, pipes, archives, formats with types of their own, and frames."""
