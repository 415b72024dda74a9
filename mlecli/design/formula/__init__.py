"""`--formula`, in R's notation. Nothing in it is ever run but the functions listed here.

`syntax` parses the text, `terms` multiplies it out, and `draft` makes a recipe of it. Once the rows
are known, `learning` writes out each call by its entry in `functions`.
"""

from mlecli.design.formula.draft import Formula
from mlecli.design.formula.learning import learn

__all__ = ["Formula", "learn"]
