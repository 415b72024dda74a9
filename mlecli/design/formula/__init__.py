"""`--formula`, in R's notation. Nothing in it is ever run but the functions listed here.

`syntax` parses the text, `terms` multiplies it out, `translation` makes expressions of its calls,
and `draft` a recipe of the whole. Once the rows are known, `learning` writes out each call by its
entry in `functions`.
"""

from mlecli.design.formula.draft import Formula
from mlecli.design.formula.learning import learn

__all__ = ["Formula", "learn"]
