"""Random effects: a gaussian prior on each level's effects, whose spread the evidence chooses."""
