"""From a design to its certified optimum, through aliasing and separation."""
