"""From a model to answers on the scale of its predictions, averaged over some rows.

`questions` says what is asked, `scenarios` alters the rows to suit, `averaging` passes over them,
and `answers` adds the errors.
"""
