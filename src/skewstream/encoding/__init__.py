"""From users' values to codes. Every way in, be it a file, a frame or a dict, goes through here.

`values` has the rules for one value and `classes` those for labels; `columns` applies them in bulk.
A `Survey` of a table, or a first row, settles an `Encoder`, which is saved with the model.
"""
