"""What cells mean: numbers, dates and labels, however they are spelt."""
