"""The effects' normal equations, (Z'WZ + prior) u = b, with the largest grouping eliminated."""
