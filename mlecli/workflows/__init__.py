"""Jobs built on fits: compare, inspect, and the figures behind a plot."""
