"""`boosted`: gradient-boosted trees that are renewed one at a time, on a memory of recent rows.

`booster.py` keeps the rows and decides when a tree is renewed. `sampling.py` picks the rows and
features for the new tree, `growing.py` fits it, and `trees.py` holds the trees and walks them.
"""
