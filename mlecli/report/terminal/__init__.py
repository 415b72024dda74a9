"""Reports for the screen."""
